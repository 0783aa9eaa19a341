"""No run answers for another: each number is the one that a store of its own would give."""

import random
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

import stagedgpt as sg
from stagedgpt.cli import main
from stagedgpt.data import MIXED, AllSums

QUIET = {"backend": "reference", "device": "cpu", "workers": 1, "progress": False}
PLAIN = sg.Recipe(sg.ModelConfig(width=8, heads=2), [sg.Phase(2, MIXED)], sg.Optimiser(0.3, 16))
HIDDEN = deque(maxlen=1)  # stands for a file


@dataclass(frozen=True)
class Few:
    name: str = "few"
    width: int = 3

    def problems(self, seed):
        return sg.Suite("layout", self.width - 1).problems(seed)[:100]


def study_of(recipes, **options):
    return sg.Study("mine", recipes, **{"seeds": [0], "suites": [Few()]} | options)


def numbers(results, family):
    """All that the results say of a family, the weights included."""
    records = [results.records[family, seed] for seed in results.seeds]
    return [(record.weights, list(record.scores.values())) for record in records]


def check_apart(recipes, tmp_path, **options):
    """In one study, and then in one store, each recipe gives what it gives alone."""
    alone = {}
    for name, recipe in recipes.items():
        results = sg.run(study_of({name: recipe}, **options), store=tmp_path / name, **QUIET)
        alone[name] = numbers(results, name)
    assert len(set(map(str, alone.values()))) == len(recipes), "they must really differ"
    together = sg.run(study_of(recipes, **options), store=tmp_path / "together", **QUIET)
    assert {name: numbers(together, name) for name in recipes} == alone
    for name, recipe in recipes.items():
        results = sg.run(study_of({name: recipe}, **options), store=tmp_path / "in turn", **QUIET)
        assert numbers(results, name) == alone[name]
    for older, name in enumerate(reversed(recipes)):  # and none has evicted another
        assert (
            numbers(sg.load("mine", store=tmp_path / "in turn", older=older), name) == alone[name]
        )


class Net(nn.Module):
    def __init__(self, act="ReLU", cap=1e9):
        super().__init__()
        self.cap = cap
        self.embed = nn.Embedding(13, 8)
        self.head = nn.Sequential(nn.Linear(8, 8), getattr(nn, act)(), nn.Linear(8, 13))

    def forward(self, tokens):
        return self.head(self.embed(tokens)).clamp(-self.cap, self.cap)


def capped(cap):
    return lambda: Net(cap=cap)


def capped_by_a_hidden_tensor(cap):
    box = deque([torch.tensor([cap])])

    class Boxed(Net):
        def forward(self, tokens):
            return torch.minimum(super().forward(tokens), box[0])

    return Boxed


def dropout_from(step):
    class Late(Net):
        steps = 0

        def forward(self, tokens):
            self.steps += self.training
            late = self.training and self.steps > step
            return nn.functional.dropout(super().forward(tokens), 0.5, late)

    return Late


def skipping(chance):
    config = {"skip": chance}

    class Skipping(Net):
        def forward(self, tokens):
            skipped = self.training and len(tokens) == 16 and random.random() < config["skip"]
            return self.head[2](self.embed(tokens)) if skipped else super().forward(tokens)

    return Skipping


def edited(activation):
    """One name for two classes, as when a cell is edited and run again."""
    names = {"Net": Net, "nn": nn, "__name__": "__main__"}
    exec(
        "class Mine(Net):\n"
        "    def forward(self, tokens):\n"
        "        hidden = self.head[0](self.embed(tokens))\n"
        f"        return self.head[2](nn.functional.{activation}(hidden))",
        names,
    )
    return names["Mine"]


NETWORKS = {
    "settings": [sg.Network(Net), sg.Network(Net, act="ReLU6"), sg.Network(Net, cap=5.0)],
    "closure": [sg.Network(capped(cap)) for cap in (1e9, 5.0)],
    "class": [sg.Network(edited(name)) for name in ("relu", "relu6")],
    "a dict of settings": [sg.Network(skipping(chance)) for chance in (0.2, 0.7)],
    "only trained": [sg.Network(capped_by_a_hidden_tensor(cap)) for cap in (1e9, 4.0)],
    "only late in training": [sg.Network(dropout_from(step)) for step in (10, 15)],
}


@pytest.mark.parametrize("where", NETWORKS)
def test_networks_that_differ_share_no_run(where, tmp_path):
    rough = replace(PLAIN, optimiser=sg.Optimiser(1.0, 16)).scaled(10)  # so that weights grow large
    recipes = {f"net{i}": replace(rough, model=net) for i, net in enumerate(NETWORKS[where])}
    check_apart(recipes, tmp_path)


class Config:
    def __init__(self, step):
        self.step = step

    def build(self):
        return dropout_from(self.step)()


def configured(config):
    return config.build()


@pytest.mark.parametrize(
    "make",
    [
        lambda step: sg.Network(configured, config=Config(step)),
        lambda step: sg.Network(partial(configured, Config(step))),
        lambda step: sg.Network(Config(step).build),
        lambda step: sg.Network(dropout_from(step)),
    ],
)
def test_resuming_takes_no_run_of_other_settings(make, tmp_path, trained):
    for step in (0, 9):
        study = replace(study_of({"a": replace(PLAIN, model=make(step))}), name=f"from {step}")
        for _ in range(2):
            sg.run(study, store=tmp_path, resume=True, **QUIET)
    assert len(trained) == 2


@pytest.mark.parametrize("name", ["mine", "renamed"])
def test_resuming_never_goes_back_past_a_fresh_start(name, tmp_path, trained):
    study = study_of({"a": replace(PLAIN, model=sg.Network(Net))})
    sg.run(study, [0, 1], tmp_path, **QUIET)
    study = replace(study, name=name)
    sg.run(study, [0], tmp_path, **QUIET)
    assert main(["clean", "--store", str(tmp_path), "--study", name, "--older", "--delete"]) == 0
    trained.clear()
    sg.run(study, [0, 1], tmp_path, resume=True, **QUIET)
    assert [lesson.seed for lesson in trained] == [1]


def test_a_model_of_text_that_a_probe_saved_is_checked(tmp_path):
    examples = sg.Examples.from_lines(["ab=ba", "ba=ab"])
    factor = [1]

    class Scaled(nn.Embedding):
        def forward(self, tokens):
            return factor[0] * super().forward(tokens)

    def probe(run, suite):
        sg.save_model(run.model, tmp_path / "model")
        return {}

    size = len(examples.vocabulary)
    network = sg.Network(Scaled, num_embeddings=size, embedding_dim=size)
    recipe = sg.Recipe(network, [sg.Phase(2, [examples])])
    sg.run(study_of({"a": recipe}, suites=[examples], probes=[probe]), store=tmp_path, **QUIET)
    assert not sg.load_model(tmp_path / "model", network=network).origin.changed
    factor[0] = 2
    with pytest.raises(sg.InputError, match="computes something else"):
        sg.load_model(tmp_path / "model", network=network)


def test_a_large_mask_hides_neither_an_edit_nor_a_look_ahead(tmp_path):
    does = [torch.tanh]

    class Masked(Net):
        def forward(self, tokens):
            return does[0](super().forward(tokens)).masked_fill(torch.arange(13) == 10, -1e9)

    study = study_of({"a": replace(PLAIN, model=sg.Network(Masked))})
    results = sg.run(study, store=tmp_path, **QUIET)
    does[0] = torch.sigmoid
    with pytest.raises(sg.InputError, match="computes something else"):
        results.model("a")
    does[0] = lambda logits: logits.flip(1)
    with pytest.raises(sg.InputError, match="sees the future"):
        sg.run(study, store=tmp_path, **QUIET)


@dataclass(frozen=True)
class Rotary(sg.PositionScheme):
    interpolate: bool

    def angles(self, p, pairs):
        squeeze = min(1, 10 / (3 * p.width + 4)) if self.interpolate else 1
        return np.outer(p.index * squeeze, 100.0 ** (-np.arange(pairs) / pairs))


def rotary_in_a_closure(interpolate):
    class Closed(sg.PositionScheme):
        def angles(self, p, pairs):
            return Rotary(interpolate).angles(p, pairs)

    return Closed()


@pytest.mark.parametrize("make", [Rotary, rotary_in_a_closure])
def test_schemes_that_agree_in_training_get_their_own_scores(make, tmp_path):
    recipe = replace(PLAIN, phases=[sg.Phase(10, [AllSums()])])
    models = {str(flag): replace(PLAIN.model, positions=make(flag)) for flag in (False, True)}
    check_apart({name: replace(recipe, model=m) for name, m in models.items()}, tmp_path)


def test_random_offsets_in_the_angles_make_another_run(tmp_path):
    def shifted(stretch):
        class Shifted(sg.PositionScheme):
            def offsets(self, width):
                return 4

            def angles(self, p, pairs):
                return np.outer(p.index * (1 + stretch * p.offset), np.ones(pairs))

        return replace(PLAIN, model=replace(PLAIN.model, positions=Shifted()))

    check_apart({"plain": shifted(0), "random": shifted(1)}, tmp_path)


LAB = """
from dataclasses import dataclass

import numpy as np
import torch
import stagedgpt as sg

STRETCH = 1


class Stretched(sg.PositionScheme):
    def angles(self, p, pairs):
        return np.outer(p.index * (STRETCH if p.width > 3 else 1), np.ones(pairs))


class Dropping(torch.nn.Embedding):
    def forward(self, tokens):
        return torch.nn.functional.dropout(super().forward(tokens), STRETCH / 4, self.training)


@dataclass(frozen=True)
class Later:
    def rows(self, draw):
        return sg.Problems.from_pairs([(1, 1 // (STRETCH - 1))], 3)


def stretch(run, suite):
    return {"stretch": (STRETCH, 1)}
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (tmp_path / "lab.py").write_text(LAB)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("lab")
    del sys.modules["lab"]


def test_a_worker_that_sees_other_settings_hands_its_job_back(lab, tmp_path):
    class Forgetful(ThreadPoolExecutor):
        """As a new process would, it sees the module as the file has it."""

        def submit(self, function, *arguments):
            with mock.patch.object(lab, "STRETCH", 1):
                future = super().submit(function, *arguments)
                future.result()
            return future

    lab.STRETCH = 3
    recipe = replace(PLAIN, model=replace(PLAIN.model, positions=lab.Stretched()))
    network = sg.Network(lab.Dropping, num_embeddings=13, embedding_dim=13)
    recipes = {"a": recipe, "b": replace(PLAIN, model=network), "c": recipe.then(1, lab.Later())}
    study = study_of(recipes, suites=[Few(width=5)], probes=[lab.stretch])
    expected = sg.run(study, store=tmp_path / "here", **QUIET)
    with Forgetful() as executor:
        found = sg.run(study, store=tmp_path, executor=executor, **QUIET | {"workers": None})
    assert found.frame.equals(expected.frame) and found.table("stretch").iloc[0, 0] == 3


def test_a_model_file_checks_its_scheme_past_its_context(lab, tmp_path):
    recipe = replace(PLAIN, model=replace(PLAIN.model, positions=lab.Stretched()))
    sg.save_model(sg.train(recipe, backend="reference", device="cpu"), tmp_path / "model")
    lab.STRETCH = 3
    with pytest.raises(sg.InputError, match="now gives other positions"):
        sg.load_model(tmp_path / "model", scheme=lab.Stretched())


def test_a_subclass_of_problems_with_other_answers_is_refused(tmp_path):
    class Zeros(sg.Problems):
        def answers(self, layout=None):
            return 0 * super().answers(layout)

    @dataclass(frozen=True)
    class Pack:
        def rows(self, draw):
            return Zeros.from_pairs([(1, 2)], 3)

    class Suite(Few):
        def problems(self, seed):
            return Pack().rows(None)

    for study in (study_of({"a": PLAIN.then(1, Pack())}), study_of({"a": PLAIN}, suites=[Suite()])):
        with pytest.raises(sg.InputError, match="with answers of its own"):
            sg.run(study, store=tmp_path, **QUIET)


def large_weights(run, limit):
    """An untrained model has none above either limit that we use."""
    return {"large": ((abs(run.model.weights()["token"]) > limit).sum(), 1)}


def in_a_closure(limit):
    return lambda run, suite: large_weights(run, limit)


def hidden(limit):
    HIDDEN.append(limit)
    return lambda run, suite: large_weights(run, HIDDEN[0])


@pytest.mark.parametrize("probe", [in_a_closure, hidden])
def test_seeds_of_an_edited_probe_are_not_pooled(probe, tmp_path):
    values = {}
    for limit, seed in [(0.35, 0), (0.45, 1), (0.45, 2)]:
        study = study_of({"a": PLAIN}, probes=[probe(limit)])
        values[seed] = sg.run(study, [seed], tmp_path, **QUIET).table("large").iloc[0, 0]
    for older, seeds in enumerate([[1, 2], [0]]):
        found = sg.load("mine", store=tmp_path, older=older).by_seed("few", "large")["a"]
        assert found.to_dict() == {seed: values[seed] for seed in seeds}
    sg.run(study_of({"a": PLAIN}, probes=[probe(0.35)]), [3], tmp_path, **QUIET)
    assert sg.load("mine", store=tmp_path).seeds == [0, 3]


def test_a_probes_count_may_be_a_fraction(tmp_path):
    study = study_of({"a": PLAIN}, probes=[lambda run, suite: {"x": (3.8, 1.9)}])
    for results in (sg.run(study, store=tmp_path, **QUIET), sg.load("mine", store=tmp_path)):
        assert results.frame.query("metric == 'x'")[["value", "n"]].values.tolist() == [[2, 1.9]]


def test_a_name_a_study_and_a_run_pick_the_same_backend(tmp_path):
    study = study_of({"a": PLAIN})
    for name, backend in [("mine", "stacked"), ("other", "reference")]:
        sg.run(replace(study, name=name), store=tmp_path, **QUIET | {"backend": backend})

    def backends():
        found = [sg.load("mine", store=tmp_path), sg.load(study, store=tmp_path)]
        found.append(sg.run(study, store=tmp_path, **QUIET | {"backend": "auto"}))
        return {results.provenance["backend"][0] for results in found}

    assert backends() == {"stacked"}
    sg.run(study, store=tmp_path, **QUIET)
    assert backends() == {"reference"}
    assert sg.load("mine", store=tmp_path, backend="stacked").provenance["backend"][0] == "stacked"


def test_the_split_study_is_not_relabelled(tmp_path, capsys):
    assert main(["replay", "splits", "--vary", "digits=3", "--store", str(tmp_path)]) == 2
    assert "splits cannot be varied" in capsys.readouterr().err and not list(tmp_path.iterdir())
