"""A newcomer's slips get an error or a warning that names them, never a wrong result."""

from dataclasses import replace

import pytest
import torch

import stagedgpt as sg
from stagedgpt.claims import scorecard
from stagedgpt.data import AllSums, Crossed
from stagedgpt.model import activations
from stagedgpt.parts.lengths import Sums
from stagedgpt.report import STUDIES
from stagedgpt.runs.design import Design
from stagedgpt.stages import bridge, carry

SUM = sg.Problems.from_pairs([(289, 173)], width=3)
SLIPS = {
    "must take one argument": lambda model: sg.diagnose(lambda a, b: a + b),
    "tails must be of type Tails": lambda model: Crossed(64),
    "results must be a list": lambda model: scorecard(sg.published(carry.STUDY)),
    "problem must be of type str": lambda model: sg.look_inside(model, SUM),
    "must be of type Problems": lambda model: activations(model, "289+173"),
    "what patch returns": lambda model: activations(model, SUM, lambda name, value: None),
    "got a Study$": lambda model: sg.train(carry.STUDY),
    "Stored for carry: base at seed 0": lambda model: sg.published(carry.STUDY).model("ctrl_dup"),
}


@pytest.fixture(scope="module")
def model():
    return sg.published(carry.STUDY).model("base")


@pytest.mark.parametrize("message", SLIPS)
def test_a_slip_is_named(message, model):
    with pytest.raises(sg.InputError, match=message):
        SLIPS[message](model)


def test_tensors_count_as_numbers(tmp_path):
    def add(problem):
        return sum(map(int, problem[:-1].split("+")))

    assert sg.diagnose(lambda problem: torch.tensor(add(problem))).exact == 1
    assert sg.diagnose(lambda problems: torch.tensor([add(p) for p in problems])).exact == 1

    def size(run, suite):
        return {"size": (0 * run.model.w["token"].sum() + 6, 2)}

    study = replace(carry.STUDY, suites=[sg.Suite("layout")], probes=[size])
    options = {"scale": 0.001, "backend": "reference", "workers": 1, "progress": False}
    assert (sg.run(study, [0], tmp_path, **options).table("size") == 3).all(axis=None)


def test_a_suite_that_was_trained_on_is_marked_whatever_its_name(tmp_path):
    recipe = sg.Recipe(sg.ModelConfig(), [sg.Phase(1, [AllSums()])])
    study = sg.Study("toy", {"mine": recipe}, [0], [sg.Suite("in_support", 3), Sums("length", 2)])
    results = sg.run(study, store=tmp_path, backend="reference", workers=1, progress=False)
    assert results.fit == [("mine", "length_2")]


def test_our_own_studies_need_no_warning():
    assert [said for module in STUDIES.values() for said in Design(module.STUDY, 1).warnings] == []


def test_a_diagnosis_explains_itself():
    """These upper digits pass on the whole, fail on one suite, and are no carry flag."""
    found = sg.diagnose(sg.published(bridge.STUDY).model("ctrl3"))
    assert found.rungs["carry_semantics"].rate.value > found.threshold
    assert any("`carry_semantics` fails on `true3_" in note for note in found.notes)
    assert found.to_dict()["repair"] is None and "weakened a carry flag" not in repr(found)
