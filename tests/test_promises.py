"""What a release offered stays: its public names, and the stores that it wrote."""

import shutil
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import pytest
from interface import example, ledger, public_names

import stagedgpt as sg
from stagedgpt.stages import recomposition

HERE = Path(__file__).parent


def test_the_interface_is_the_listed_one():
    """Add to the list on purpose. Never take a released line off it."""
    assert ledger() == (HERE / "public_interface.txt").read_text().splitlines()


def test_the_modules_export_just_those_names():
    modules = [import_module(m.name) for m in walk_packages(sg.__path__, "stagedgpt.")]
    exported = {(m.__name__, name) for m in modules for name in getattr(m, "__all__", ())}
    assert exported == {(n.module, n.name) for n in public_names() if "." not in n.name}
    assert {(getattr(sg, name).__module__, name) for name in sg.__all__} <= exported


def test_every_public_name_has_a_docstring_and_an_example():
    assert [n.name for n in public_names() if not n.doc] == []
    assert [n.name for n in public_names() if not example(n)] == []


@pytest.mark.parametrize("written", sorted(HERE.glob("stores/*")), ids=lambda path: path.name)
def test_an_old_store_opens_whole(written, tmp_path, monkeypatch):
    """Each is from `stagedgpt replay recomposition --seeds 7 --scale 0.05`, with its scores."""
    store = shutil.copytree(written, tmp_path / "store")
    monkeypatch.setattr("stagedgpt.schedule.perform", None)  # nothing may need training
    results = sg.run(recomposition.STUDY, [7], store, scale=0.05, device="cpu", workers=1)
    lines = results.frame.to_csv(index=False).splitlines()
    assert set((written / "results.csv").read_text().splitlines()) <= set(lines)
    assert results.model("tailhigh", 7).config == recomposition.STUDY.recipes["tailhigh"].model


@pytest.mark.parametrize("written", sorted(HERE.glob("stores/*")), ids=lambda path: path.name)
def test_an_old_model_file_opens_whole(written):
    """Each is seed 0 of the crossing study's `column_relative`, from `save_model`."""
    model = sg.load_model(written / "model.safetensors")
    assert (model.config.width, model.config.max_digits) == (32, 1000)
    assert sg.predict(model, sg.Problems.from_pairs([(123456, 987654)], 6)) == ["1111110"]
