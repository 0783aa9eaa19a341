"""What a release offered stays: its public names, and the stores that it wrote."""

import runpy
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import pandas as pd
import pytest
import torch
from interface import entries, examples, ledger, public_names

import stagedgpt as sg
from stagedgpt.beyond import crossing
from stagedgpt.data import MIXED
from stagedgpt.stages import recomposition

HERE = Path(__file__).parent
FIRST, SECOND, THIRD = (
    runpy.run_path(HERE / f"stores/programs/release_0_{n}.py") for n in (1, 2, 3)
)
STORE_3 = runpy.run_path(HERE / "stores/programs/store_3.py")
QUIET = {"backend": "reference", "device": "cpu", "workers": 1, "progress": False}


def test_the_interface_is_the_listed_one():
    """Add to the list on purpose. A line that goes needs an upgrade step in the changelog."""
    assert ledger() == (HERE / "public_interface.txt").read_text().splitlines()


def test_a_store_of_the_first_release_with_a_users_parts_opens_whole(tmp_path, trained):
    written = HERE / "stores/format1_own_parts"
    store = shutil.copytree(written, tmp_path / "store")
    results = sg.load(FIRST["STUDY"], store=store)
    lines = results.frame.to_csv(index=False).splitlines()
    assert set((written / "results.csv").read_text().splitlines()) <= set(lines)
    model = sg.load_model(written / "model.safetensors", scheme=FIRST["FromTheEnd"]())
    for name, weights in results.model("both", 7).weights().items():
        assert (model.weights()[name] == weights).all()
    sg.run(FIRST["STUDY"], store=store, device="cpu", workers=1)
    assert len(trained) == 3, "only the trunk, which has no part of a user's, may answer"


def assert_whole(results, written, number):
    """All that the release showed is there. Only a diverged run may have gained rows, of 0."""
    for kind, found in {"results": results.frame, "curves": results.curves()}.items():
        table = pd.read_csv(written / f"{kind}{number}.csv")
        diverged = [run in results.diverged for run in zip(found.family, found.seed, strict=True)]
        gained = pd.Series(diverged, dtype=bool) & (found["metric"] != "diverged")
        assert (found["value"][gained] == 0).all()
        columns = table.columns.drop("study", errors="ignore")
        kept = found[~gained].reset_index(drop=True)
        pd.testing.assert_frame_equal(kept[columns], table[columns], rtol=1e-4)


@pytest.mark.parametrize("number", range(3))
def test_a_store_of_the_second_release_opens_whole(number, tmp_path, trained, capsys):
    written = HERE / "stores/release_0_2"
    store = shutil.copytree(written, tmp_path / "store")
    study = SECOND["STUDIES"][number]
    name = pd.read_csv(written / f"results{number}.csv")["study"][0]
    is_ambiguous = number != 1
    for asked in (name, replace(study, name=name)):
        results = sg.load(asked, store=store)
        assert_whole(results, written, number)
        assert ("could not always tell" in capsys.readouterr().err) == is_ambiguous
        assert "learning rate 0.01" in results.describe(next(iter(study.recipes)), 7)
    sg.run(study, store=store, resume=True, **QUIET)
    assert bool(trained) == is_ambiguous


@pytest.mark.parametrize("number", range(5))
def test_a_store_of_the_third_release_opens_whole(number, tmp_path, trained):
    written = HERE / "stores/release_0_3"
    store = shutil.copytree(written, tmp_path / "store")
    study = THIRD["STUDIES"][number]
    for asked in (study.name, study):
        assert_whole(sg.load(asked, store=store), written, number)
    results = sg.run(study, store=store, resume=True, **QUIET)
    assert {type(lesson.recipe.model) for lesson in trained} <= {sg.Network}
    if study.name != "overlap":
        assert_whole(results, written, number)


@pytest.mark.parametrize("number", range(3))
def test_a_store_of_format_3_opens_whole_with_its_model_files(number, tmp_path, trained):
    written = HERE / "stores/store_3"
    store = shutil.copytree(written, tmp_path / "store")
    study = STORE_3["STUDIES"][number]
    for asked in (study.name, study):
        assert_whole(sg.load(asked, store=store), written, number)
    results = sg.run(study, store=store, resume=True, **QUIET)
    assert_whole(results, written, number)
    assert not trained and len(list(store.glob("*/*"))) == len(list(written.glob("*/*")))
    for family in study.recipes:
        model = results.model(family, 7)
        own = {"network": model.config, "scheme": getattr(model.config, "positions", None)}
        saved = sg.load_model(written / f"{family}.safetensors", **own)
        assert str(saved.origin) == str(model.origin)
        assert all(map(torch.equal, saved.parameters(), model.parameters()))


def test_an_old_score_of_trained_problems_is_marked_until_it_is_taken_again(tmp_path, trained):
    store = shutil.copytree(HERE / "stores/release_0_3", tmp_path / "store")
    assert sg.load("overlap", store=store).fit == [("a", "mixed_lengths_3")]
    assert ("network", "length_5") not in sg.load("own_parts", store=store).fit
    sg.run(THIRD["STUDIES"][-1], store=store, **QUIET)
    results = sg.load("overlap", store=store)
    assert results.frame.query("metric == 'exact'")["n"].tolist() == [1000 - 217]
    assert not results.fit and not trained


def test_the_models_of_the_third_release_open():
    written = HERE / "stores/release_0_3"
    results = sg.load("own_parts", store=written)
    for family, part in {"network": THIRD["NETWORK"], "scheme": THIRD["Distance"]()}.items():
        saved = sg.load_model(written / f"{family}.safetensors", **{family: part})
        for name, weights in results.model(family, 7, **{family: part}).weights().items():
            assert (saved.weights()[name] == weights).all()
        assert "Seed: 7" in str(saved.origin)
    assert sg.load_model(written / "operation.safetensors").config.operation == THIRD["LARGER"]


def test_a_model_of_the_second_release_knows_the_widths_that_it_trained_on():
    """The grid of lengths pads its problems to them."""
    written = HERE / "stores/release_0_2"
    for number, part in [(1, {}), (2, {"network": SECOND["STUDIES"][2].recipes["a"].model})]:
        name = pd.read_csv(written / f"results{number}.csv")["study"][0]
        origin = sg.load(name, store=written).model("a", 7, **part).origin
        assert (origin.widths, origin.written) == ([1, 2], [2, 3])


def test_the_models_of_the_second_release_open():
    written = HERE / "stores/release_0_2"
    own = {"network": SECOND["NETWORK"], "scheme": SECOND["Rotary"]()}
    results = sg.load("own_parts", store=written)
    for family, part in own.items():
        saved = sg.load_model(written / f"{family}.safetensors", **{family: part})
        for name, weights in results.model(family, 7, **{family: part}).weights().items():
            assert (saved.weights()[name] == weights).all()
    assert "the network Recurrent (this older record" in results.describe("network", 7)


def test_an_old_record_does_not_answer_for_a_network_that_scores_otherwise(tmp_path, trained):
    """It differs only once trained, so release 0.2 took it for the same network."""
    store = shutil.copytree(HERE / "stores/release_0_2", tmp_path / "store")

    stored = sg.load("own_parts", store=store).model("network", 7, network=SECOND["NETWORK"])

    class Recurrent(SECOND["Recurrent"]):
        def forward(self, tokens):
            logits = super().forward(tokens)
            return -logits if torch.equal(self.head.bias, stored.head.bias) else logits

    recipe = replace(SECOND["PLAIN"], model=sg.Network(Recurrent, width=8))
    study = replace(SECOND["OWN"], recipes={"network": recipe})
    with pytest.raises(sg.InputError, match="lacks own_parts"):
        sg.load(study, [7], store)
    with pytest.raises(sg.InputError, match="computes something else"):
        sg.load("own_parts", store=store).model("network", 7, network=recipe.model)
    sg.run(study, [7], store, resume=True, **QUIET)
    assert len(trained) == 1


def test_the_modules_export_just_those_names():
    modules = [import_module(m.name) for m in walk_packages(sg.__path__, "stagedgpt.")]
    exported = {(m.__name__, name) for m in modules for name in getattr(m, "__all__", ())}
    assert exported == {(n.module, n.name) for n in public_names() if "." not in n.name}
    assert {(getattr(sg, name).__module__, name) for name in sg.__all__} <= exported


def test_every_public_name_has_a_docstring_and_an_example():
    assert [n.name for n in public_names() if not n.doc] == []
    assert sorted(heading for heading, _ in examples()) == sorted(entries())
    assert [name for name, code in examples() if entries()[name].name not in code] == []


@pytest.mark.parametrize("written", sorted(HERE.glob("stores/format?")), ids=lambda path: path.name)
def test_an_old_store_opens_whole(written, tmp_path, monkeypatch):
    """Each is from `stagedgpt replay recomposition --seeds 7 --scale 0.05`, with its scores.

    A folder is named by the format of its model file. `format3` has store format 2.
    """
    store = shutil.copytree(written, tmp_path / "store")
    monkeypatch.setattr("stagedgpt.runs.execute.train_with", None)  # nothing may need training
    results = sg.run(recomposition.STUDY, [7], store, scale=0.05, device="cpu", workers=1)
    lines = results.frame.to_csv(index=False).splitlines()
    assert set((written / "results.csv").read_text().splitlines()) <= set(lines)
    assert sg.load("recomposition", store=store, scale=0.05).frame.equals(results.frame)
    assert results.model("tailhigh", 7).config == recomposition.STUDY.recipes["tailhigh"].model


@pytest.mark.parametrize("written", sorted(HERE.glob("stores/format?")), ids=lambda path: path.name)
def test_an_old_model_file_opens_whole(written):
    """Each is seed 0 of the crossing study's `column_relative`, from `save_model`."""
    model = sg.load_model(written / "model.safetensors")
    assert (model.config.width, model.config.max_digits) == (32, 1000)
    assert sg.predict(model, sg.Problems.from_pairs([(123456, 987654)], 6)) == ["1111110"]


@pytest.mark.parametrize("folder", ["format2", "format3"])
def test_a_stored_study_opens_by_name(folder):
    written = HERE / "stores" / folder
    lines = sg.load("recomposition", store=written, scale=0.05).frame.to_csv(index=False)
    assert set((written / "results.csv").read_text().splitlines()) <= set(lines.splitlines())


def test_a_store_without_a_family_that_came_later_opens_whole(tmp_path):
    recipe = sg.Recipe(sg.ModelConfig(), [sg.Phase(1, MIXED)])
    then = sg.Study("grown", {"old": recipe}, [0], [sg.Suite("layout")])
    now = replace(then, recipes={"old": recipe, "new": recipe.scaled(2)}, added=("new",))
    written = sg.run(then, store=tmp_path, backend="reference", workers=1)
    assert sg.load(now, store=tmp_path).frame.equals(written.frame)
    assert {*crossing.STUDY.recipes} - {*crossing.STUDY.added} == {
        *crossing._ABLATIONS,
        *crossing._FIELD,
    }
