"""A number means what it says: held out or fit, diverged or not, a rate or not."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import stagedgpt as sg
from stagedgpt.cli import main
from stagedgpt.data import MIXED
from stagedgpt.parts.lengths import Sums
from stagedgpt.parts.packs import MixedLengths
from stagedgpt.runs import measures
from stagedgpt.runs.identity import Run

QUIET = {"backend": "reference", "device": "cpu", "workers": 1, "progress": False}
RECIPE = sg.Recipe(sg.ModelConfig(width=8, heads=2), [sg.Phase(2, MIXED)], sg.Optimiser(batch=8))
UNPADDED = sg.Layout(reversed_answer=True, padded=False)
PAIRS = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1)


@dataclass(frozen=True)
class Given:
    pairs: tuple
    width: int

    def rows(self, draw):
        return sg.Problems.from_pairs(self.pairs, self.width)


@given(PAIRS, PAIRS, st.integers(2, 3), st.booleans())
def test_a_problem_is_unseen_if_its_text_is(trained, asked, width, padded):
    layout = sg.Layout(padded=padded)
    pack = Given(tuple(trained), 2)
    recipe = sg.Recipe(sg.ModelConfig(layout=layout), [sg.Phase(1, [pack])])
    problems = sg.Problems.from_pairs(asked, width)
    seen = set(pack.rows(None).prompts(layout))
    expected = [prompt not in seen for prompt in problems.prompts(layout)]
    assert measures.unseen(Run(recipe, seed=0), problems).tolist() == expected


def test_every_seed_is_scored_on_its_own_unseen_problems(tmp_path):
    model = replace(RECIPE.model, layout=UNPADDED)
    recipe = replace(RECIPE, model=model, phases=[sg.Phase(2, [MixedLengths(2, size=500)])])
    suite = Sums("mixed_lengths", 3)
    study = sg.Study("s", {"a": recipe}, [0, 7], [suite], [lambda run, suite: {"x": (1, 1)}])
    results = sg.run(study, store=tmp_path, **QUIET)
    assert "fit" not in repr(results.frame) and "score of fit" in repr(results.table("x"))
    for seed, count in results.frame.query("metric == 'exact'")[["seed", "n"]].values:
        trained = {line for part in recipe.corpus(seed) for line in part.lines(UNPADDED)}
        unseen = [line not in trained for line in suite.problems(seed).lines(UNPADDED)]
        assert count == sum(unseen) < 1000
    assert not results.fit and f"{count} held-out problems" in results.describe("a", 7)


def test_a_score_of_fit_is_marked_wherever_it_is_shown(tmp_path):
    suites = [sg.Suite("in_support"), sg.Suite("incarry")]
    sg.run(sg.Study("s", {"a": RECIPE}, [0], suites), store=tmp_path, **QUIET)
    results = sg.load("s", store=tmp_path)
    assert results.fit == [("a", "in_support_2digit")]
    table = results.table().round(2)
    shown = [
        repr(results.settings.join(table)),
        repr(results.settings.join(table).pivot(index="width", columns="heads")),
        table._repr_html_(),
        results._repr_html_(),
        results.plot().caption,
        repr(results.frame),
        repr(results.curves()),
        repr(results.paired("a", "a", suites[0].name)),
    ]
    assert all(
        "score of fit" in text for text in (*shown, results.to_latex(), results.describe("a"))
    )
    assert "fit" not in results.to_latex(suites=[suites[1].name])
    assert not results.paired("a", "a", suites[1].name).notes
    assert main(["report", "--store", str(tmp_path)]) == 0
    written = pd.read_csv(tmp_path / "report/results.csv")
    assert written["fit"].equals(written["suite"] == suites[0].name)
    fit, held_out = results.plot(ax=Figure().subplots(2))
    assert "score of fit" in fit.get_xlabel() and "fit" not in held_out.get_xlabel()


def test_a_padded_model_is_asked_mixed_lengths_as_it_trained(tmp_path):
    recipe = replace(RECIPE, phases=[sg.Phase(2, [MixedLengths(3, size=300)])])
    suite = Sums("mixed_lengths", 3)
    results = sg.run(sg.Study("s", {"a": recipe}, [0], [suite]), store=tmp_path, **QUIET)
    trained = {line for part in recipe.corpus(0) for line in part.lines(UNPADDED)}
    unseen = np.array([line not in trained for line in suite.problems(0).lines(UNPADDED)])
    tokens = suite.problems(0)[unseen].lengths().max(axis=1) + 2
    assert results.frame.query("metric == 'token_accuracy'")["n"].item() == tokens.sum()


def shares(run, suite):
    return {"hits": sg.Share(run.seed, 2), "gap": (run.seed, 2)}


def test_a_diverged_seed_counts_as_zero_in_rates_alone(tmp_path, monkeypatch):
    from stagedgpt.runs import execute

    def unlucky(lessons, engine, train_with=execute.train_with):
        ((weights, losses),) = train_with(lessons, engine)
        return [(weights, losses * (np.nan if lessons[0].seed == 0 else 1))]

    monkeypatch.setattr(execute, "train_with", unlucky)
    study = sg.Study("s", {"a": RECIPE}, [0, 1, 2], [sg.Suite("incarry")], [shares])
    results = sg.run(study, store=tmp_path, **QUIET)
    assert (results.table("hits").iloc[0, 0], results.table("gap").iloc[0, 0]) == (0.5, 0.75)
    by_seed = results.by_seed(study.suites[0].name, "token_accuracy")["a"]
    assert by_seed[0] == 0 < by_seed[1]
    assert results.table("token_accuracy", pooled=True).iloc[0, 0] == pytest.approx(by_seed.mean())
    assert "a in 1 of 3 seeds" in repr(results.table()) and "(1 diverged)" in results.to_latex()
    assert "a in 1 of 3 seeds" in repr(results.paired("a", "a", study.suites[0].name))
    assert "cut at 0 and 1" in results.to_latex("hits") and "+- half" in results.to_latex("gap")


def test_a_study_that_wholly_diverged_is_reported(tmp_path):
    study = sg.Study("s", {"a": RECIPE}, [0], [sg.Suite("incarry")]).vary(learning_rate=1e30)
    results = sg.run(study, store=tmp_path, **QUIET)
    with pytest.raises(sg.InputError, match="a diverged at seed 0"):
        results.model("a")
    assert main(["report", "--store", str(tmp_path)]) == 0
    assert "1 diverged" in (tmp_path / "report/index.html").read_text()


def test_a_model_is_diagnosed_on_its_own_ladder_and_seed_even_in_a_probe(tmp_path):
    seen = []

    def probe(run, suite):
        seen.append(sg.diagnose(run.model, limit=200).to_dict())
        return {}

    study = sg.Study("s", {"a": RECIPE}, [7], [sg.Suite("incarry")], [probe]).vary(digits=3)
    model = sg.run(study, store=tmp_path, **QUIET).model("a", 7)
    own, other = (sg.diagnose(model, 3, seed=seed, limit=200).to_dict() for seed in (7, 0))
    assert seen[-1] == own != other


def test_scoring_that_runs_out_of_memory_goes_on_in_portions(tmp_path, monkeypatch, trained):
    study = sg.Study("s", {"a": RECIPE}, [0], [sg.Suite("incarry")])
    expected = sg.run(study, store=tmp_path / "roomy", **QUIET)

    def cramped(model, problems, evaluate=measures.evaluate):
        if len(problems) > room:
            raise torch.OutOfMemoryError
        return evaluate(model, problems)

    monkeypatch.setattr(measures, "evaluate", cramped)
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        sg.run(study, store=tmp_path, **QUIET)
    room = 300
    assert sg.run(study, store=tmp_path, **QUIET).records == expected.records
    assert len(trained) == 2, "the weights were saved before the scoring failed"


@pytest.mark.parametrize(
    "refused",
    [
        lambda long: sg.Phase(1, [long]),
        lambda long: sg.Phase(long),
        lambda long: sg.ModelConfig(width=long),
        lambda long: sg.train(replace(RECIPE, model=sg.ModelConfig(positions=tuple(long)))),
        lambda long: sg.published("carry", seeds=str(long)),
        lambda long: sg.published(str(long)),
        lambda long: sg.published("carry", [0]).table(str(long)),
        lambda long: sg.load("carry", store=long),
        lambda long: sg.load_model(str(long)),
        lambda long: sg.diagnose(str(long)),
        lambda long: sg.Examples.from_file(str(long)),
        lambda long: sg.load(sg.Study("s", dict.fromkeys(long, RECIPE), extra_suites={"a": []})),
        lambda long: sg.Study("s", {"a": RECIPE}).vary(**{str(long): 1}),
    ],
)
def test_an_error_quotes_at_most_a_line(refused):
    with pytest.raises(sg.InputError) as error:
        refused(list(range(10_000)))
    assert len(str(error.value)) < 600
