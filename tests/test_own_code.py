"""A user's code cannot spoil a store, and is known by what it computes."""

import json
import re
import shutil
from dataclasses import dataclass, replace
from functools import wraps

import numpy as np
import pandas as pd
import pytest
import torch

import stagedgpt as sg
from stagedgpt.data import MIXED, Crossed, Repeats, Tails
from stagedgpt.model import initial_weights
from stagedgpt.parts.lengths import Sums
from stagedgpt.parts.probes import flag_probe

RECIPE = sg.Recipe(sg.ModelConfig(), (sg.Phase(20, MIXED),))
LAYOUT = sg.Suite("layout")
QUIET = {"device": "cpu", "workers": 1, "progress": False}
STUDY = sg.Study("mine", {"a": RECIPE}, seeds=[0], suites=[LAYOUT])


@pytest.fixture
def run(tmp_path):
    def run(**changes):
        study = replace(STUDY, **changes)
        return sg.run(study, store=tmp_path, **QUIET)

    return run


def stored(folder):
    return [json.loads(path.read_bytes())["run"] for path in sorted(folder.glob("records/*.json"))]


def with_pack(pack):
    return {"recipes": {"a": RECIPE.then(2, pack)}}


def with_scheme(scheme):
    return {"recipes": {"a": replace(RECIPE, model=sg.ModelConfig(positions=scheme))}}


def is_trained(run):
    return (run.model.weights()["token"] != initial_weights(RECIPE.model, run.seed)["token"]).any()


@pytest.mark.parametrize("pair", [(np.nan, 0), (np.nan, 5), (np.inf, 1), (1, np.nan)])
def test_a_value_that_is_not_finite_leaves_one_metric_undefined(pair, run, trained):
    before = run().table()
    results = run(probes=[lambda run, suite: {"x": pair, "y": (1, 2)}])
    assert results.table("x").isna().all(axis=None) and (results.table("y") == 0.5).all(axis=None)
    assert not results.diverged and run().table().equals(before) and len(trained) == 1


def test_each_probe_has_its_own_model(run, tmp_path):
    def ablate(run, suite):
        for weights in run.model.parameters():
            weights.data.zero_()
        return {}

    def size(run, suite):
        return {"size": (run.model.w["token"].abs().sum(), 1)}

    results = run(probes=[ablate, size], suites=[LAYOUT, sg.Suite("incarry")])
    clean = sg.run(STUDY, store=tmp_path / "clean", device="cpu", workers=1)
    assert results.by_seed(LAYOUT.name, "token_accuracy").equals(
        clean.by_seed(LAYOUT.name, "token_accuracy")
    )
    np.testing.assert_allclose(
        results.table("size"), np.abs(clean.model("a").weights()["token"]).sum(), 1e-5
    )


@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: {"x": 0.5}, lambda: exit(1)])
def test_training_is_kept_when_a_probe_fails_later(failure, run, trained, tmp_path):
    with pytest.raises((sg.InputError, SystemExit)):
        run(probes=[lambda run, suite: failure() if is_trained(run) else {}], seeds=[0, 1])
    assert sg.load("mine", store=tmp_path).seeds == [0, 1]
    assert run(seeds=[0, 1]).table().notna().all(axis=None) and len(trained) == 2


def test_a_probe_that_needs_a_trained_model_gets_a_warning(run, capsys):
    results = run(probes=[lambda run, suite: {"x": (1 / int(is_trained(run)), 1)}])
    assert results.table("x").iloc[0, 0] == 1 and "on an untrained model" in capsys.readouterr().err


def test_the_corpus_is_read_only(run, trained):
    @dataclass(frozen=True)
    class Scribbles:
        force: bool

        def rows(self, draw):
            draw.corpus[0].a.flags.writeable = self.force
            draw.corpus[0].a[:] = 0
            return draw.corpus[0]

    before = run().records
    with pytest.raises(sg.InputError, match=r"the pack Scribbles raised ValueError.*read-only"):
        run(**with_pack(Scribbles(force=False)))
    run(**with_pack(Scribbles(force=True)))
    assert run().records == before and RECIPE.corpus(0)[0].a.any() and len(trained) == 2


def test_numbers_can_name_metrics_and_families(run, trained, tmp_path):
    options = {"recipes": {1: RECIPE, 0.5: RECIPE.scaled(0.5)}, "seeds": [0, 1]}
    for _ in range(2):
        results = run(probes=[lambda run, suite: {i: (i, 1) for i in range(12)}], **options)
    assert len(trained) == 4 and results.paired(1, 0.5, LAYOUT.name, 11).difference.mean == 0
    assert list(results.frame[["family", "seed"]].drop_duplicates().itertuples(False)) == [
        (1, 0),
        (1, 1),
        (0.5, 0),
        (0.5, 1),
    ]
    assert sg.load("mine", store=tmp_path).table(11).equals(results.table("11"))


def test_a_sound_record_is_set_aside_not_overwritten(run, tmp_path, monkeypatch):
    with monkeypatch.context() as other_version:
        other_version.setattr("stagedgpt.runs.identity.rows_digest", lambda corpus: "other rows")
        run()
    (old,) = stored(tmp_path)
    run()
    (aside,) = tmp_path.glob("replaced/*.json")
    assert json.loads(aside.read_bytes())["run"] == old != stored(tmp_path)[0]


def hiding_places(folder):
    """Pairs of functions that set a number and read it back, through something that is not code."""
    box, table, layer, file = {}, pd.DataFrame({"n": [0]}), torch.nn.Linear(1, 1), folder / "n.txt"
    return {
        "regex": (
            lambda n: box.update(p=re.compile(f"a{{{n}}}")),
            lambda: box["p"].match("aaaaa").end(),
        ),
        "frame": (lambda n: table.__setitem__("n", [n]), lambda: int(table["n"][0])),
        "weights": (lambda n: layer.bias.data.fill_(n), lambda: int(layer.bias.data)),
        "file": (lambda n: file.write_text(str(n)), lambda: int(file.read_text())),
    }


@pytest.mark.parametrize("place", ["regex", "frame", "weights", "file"])
@pytest.mark.parametrize("part", ["pack", "scheme", "suite", "probe"])
def test_an_edit_is_noticed_wherever_it_hides_and_going_back_is_free(
    part, place, run, trained, tmp_path
):
    edit, read = hiding_places(tmp_path)[place]

    @dataclass(frozen=True)
    class Mine(sg.PositionScheme):
        name, width = "ood/a", 3

        def ids(self, p):
            return [p.index // read()]

        def problems(self, seed):
            return sg.Problems.from_pairs([(123, 456)] * read(), 3)

    @dataclass(frozen=True)
    class Pack:
        def rows(self, draw):
            return sg.Problems.from_pairs([(123, read())], 3)[np.zeros(9000, int)]

    changes = {
        "pack": with_pack(Pack()),
        "scheme": with_scheme(Mine()),
        "suite": {"suites": [Mine()]},
        "probe": {"probes": [lambda run, suite: {"x": (read(), 1)}]},
    }[part]
    seen = []
    for number in (1, 2, 1):
        edit(number)
        loaded = sg.load(replace(STUDY, **changes), store=tmp_path) if len(seen) == 2 else None
        seen.append(run(**changes).records["a", 0])
    assert seen[0] == seen[2] == loaded.records["a", 0] != seen[1]
    assert len(trained) == {"pack": 3, "scheme": 2}.get(part, 1)
    assert part != "suite" or list(loaded.table()) == ["ood/a"]


@pytest.mark.parametrize("part", ["suite", "probe"])
def test_without_weights_nothing_stands_in_for_an_edited_part(part, run, tmp_path):
    number = [1]
    own = scheme()["recipes"]
    hard = suite(problems=lambda self, seed: sg.Problems.from_pairs([(number[0], 456)], 3))
    changes = (
        {"suites": [hard]} if part == "suite" else {"probes": [lambda *_: {"x": (*number, 1)}]}
    )
    for seed in (0, 1):
        number[0] = seed
        run(recipes=own, seeds=[seed], **changes)
    shutil.rmtree(tmp_path / "weights")
    study = replace(STUDY, recipes=own, **changes)
    assert sg.load(study, store=tmp_path).seeds == [1]
    with pytest.raises(sg.InputError, match="lacks mine"):
        sg.load(study, [0, 1], tmp_path)


def test_a_whole_stack_is_saved_before_a_scheme_is_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("stagedgpt.runs.measures.evaluate", None)
    with pytest.raises(TypeError):
        sg.run(replace(STUDY, **scheme()), range(3), tmp_path, backend="stacked", **QUIET)
    assert len(stored(tmp_path)) == 3


def test_a_scheme_is_known_at_every_offset_and_each_width(run, trained):
    odd = []

    @dataclass(frozen=True)
    class Shifted(sg.PositionScheme):
        def offsets(self, width):
            return 5

        def ids(self, p):
            return [p.index * ((p.width, p.offset) not in odd) + p.offset]

    def measures(*where):
        odd[:] = where
        model = sg.ModelConfig(positions=Shifted(), context=28)
        results = run(recipes={"a": replace(RECIPE, model=model)}, suites=[Sums("length", 6)])
        return results.records["a", 0].check

    assert measures() == measures((7, 0)) != measures((6, 0)) and len(trained) == 1
    assert measures((3, 2)) and len(trained) == 2


def test_how_a_scheme_is_written_does_not_matter(run, trained):
    calls = []

    def noting(run, suite):
        calls.append(suite.name)
        return {"x": (1, 1)}

    for ids in (lambda self, p: [p.index.max() - p.index], lambda self, p: [p.index[::-1]]):
        assert run(**scheme(ids=ids), probes=[noting]).table("x").iloc[0, 0] == 1
    assert len(trained) == 1


def test_what_wraps_or_extends_our_parts_is_a_users(run, trained):
    @dataclass(frozen=True)
    class MyTails(Tails):
        def problems(self, seed, digits, operation):
            return sg.Problems.from_pairs([(number, 1)], 2)

    @wraps(flag_probe)
    def wrapper(run, suite):
        return {"x": (number, 1)}

    for number in (1, 2):
        results = run(**with_pack(Crossed(MyTails("mine", 2))), probes=[wrapper])
        assert results.table("x").iloc[0, 0] == number
    assert len(trained) == 3


def test_probes_run_on_every_suite_and_generators_are_kept(run, capsys):
    suites = (suite for suite in [LAYOUT, Sums("nines", 3)])
    probes = iter([lambda run, suite: {"x": (1, 1)}, lambda run, suite: {"y": (suite.digits, 1)}])
    results = run(suites=suites, probes=probes, extra_suites={"a": iter([Sums("uneven", 3)])})
    assert list(results.table("x")) == [LAYOUT.name, "nines_3", "uneven_3"]
    assert list(results.table("y")) == [LAYOUT.name]
    assert "on nines_3, raised AttributeError" in capsys.readouterr().err
    run(suites=[Sums("nines", 3)], probes=[flag_probe])
    assert "flag_probe has no suite of the ladder" in capsys.readouterr().err


def scheme(**methods):
    return with_scheme(
        type("Odd", (sg.PositionScheme,), {"ids": lambda self, p: [p.index], **methods})()
    )


def suite(name="odd", width=3, problems=lambda self, seed: LAYOUT.problems(seed)):
    return type("Odd", (), {"name": name, "width": width, "problems": problems})()


def pack(rows):
    return with_pack(dataclass(frozen=True)(type("Odd", (), {"rows": rows}))())


def random_sums(*_):
    return sg.Problems(*np.random.randint(0, 10, (2, 9, 3)))


def first(run, suite):
    return {"x": (1, 1)}


MISTAKES = {
    "must return a list of arrays": scheme(ids=lambda self, p: p.index),
    "Odd gives no positions": with_scheme(type("Odd", (sg.PositionScheme,), {"id": None})()),
    "such as stagedgpt.parts.schemes.RoPE": with_scheme("rope"),
    "same ids each time|something else each time": scheme(
        ids=lambda self, p: [np.random.permutation(p.index)]
    ),
    "same ids each time|else each time": scheme(
        ids=lambda self, p: [p.index + np.random.randint(9999)]
    ),
    "offsets returns must be a whole number": scheme(offsets=lambda self, width: 0),
    "Odd.bias gives NaN": scheme(bias=lambda self, query, key, heads: np.nan),
    "Odd.ids raised AttributeError": scheme(ids=lambda self, p: [p.indices]),
    "only from draw.rng": pack(random_sums),
    "do not fit a context": pack(lambda self, draw: draw.corpus[0].padded(5)),
    "must return Problems": pack(lambda self, draw: [(1, 2)]),
    "2 suites are called 'odd'": {"suites": [suite(), suite()]},
    "Problems of its width, 2": {"suites": [suite(width=2)]},
    "other problems each time": {"suites": [suite(problems=random_sums)]},
    "the suite odd raised TypeError": {"suites": [suite(problems=lambda self: None)]},
    "must be of type AnySuite": {"suites": ["layout"]},
    "unknown family in extra_suites": {"extra_suites": {"typo": []}},
    "must be of type Mapping": {"recipes": [RECIPE]},
    "'exact', which is already a metric": {"probes": [lambda run, suite: {"exact": (1, 1)}]},
    r"probe 2 \(<lambda>\).*of probe 1 \(first\)": {"probes": [first, lambda r, s: first(r, s)]},
    r"dict of \(total, count\) pairs": {"probes": [lambda run, suite: {"size": 0.5}]},
    "raised AttributeError": {"probes": [lambda run, suite: run.modle]},
    "past the limit of 64": {
        "recipes": {
            "a": sg.Recipe(sg.ModelConfig(64, 256), RECIPE.phases, sg.Optimiser(batch=60_000))
        }
    },
    "limit of 1,000 checkpoints": {"recipes": {"a": RECIPE.then(5000, Repeats())}, "every": 1},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_before_training(message, run, trained, tmp_path):
    with pytest.raises(sg.InputError, match=message):
        run(**MISTAKES[message])
    assert not trained and not list(tmp_path.iterdir())


TOO_LARGE = {
    "steps": lambda: sg.Phase(10**12, MIXED),
    "steps times scale": lambda: RECIPE.then(10**6).scaled(1000),
    "width": lambda: sg.ModelConfig(width=10**5),
    "batch": lambda: sg.Optimiser(batch=10**9),
    "context": lambda: sg.ModelConfig(context=10**9),
    "layers": lambda: sg.ModelConfig(layers=10**7),
    "12 x layers x width": lambda: sg.ModelConfig(layers=200, width=4096),
}


@pytest.mark.parametrize("what", TOO_LARGE)
def test_a_size_past_its_limit_is_refused(what):
    with pytest.raises(sg.InputError, match=f"^{what}.* must be a whole number from"):
        TOO_LARGE[what]()
