"""A store explains itself: studies by name, `list`, `report` and `clean`."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stagedgpt as sg
from stagedgpt.cli import main
from stagedgpt.data import MIXED
from stagedgpt.runs import execute
from stagedgpt.stages import carry

HERE = Path(__file__).parent
OWN = runpy.run_path(HERE / "stores/programs/release_0_1.py")
RECIPE = sg.Recipe(sg.ModelConfig(), (sg.Phase(400, MIXED),))
QUICK = {"device": "cpu", "workers": 1, "progress": False, "scale": 0.01}


@dataclass(frozen=True)
class One:
    number: int

    def rows(self, draw):
        return sg.Problems.from_pairs([(self.number, 111)], 3)[np.zeros(9000, int)]


def study(number=1, name="mine"):
    recipes = {"=<b>pack": RECIPE.then(200, One(number)), "scheme": OWN["SCHEME"]}
    return sg.Study(
        name, recipes, [0, 1], [sg.Suite("layout"), OWN["Hundreds"]()], [OWN["weight_size"]]
    )


def said(capsys, *arguments, status=0):
    capsys.readouterr()
    assert main(list(map(str, arguments))) == status
    return "".join(capsys.readouterr())


def test_a_study_opens_by_name_in_a_new_process(tmp_path):
    results = sg.run(study(), store=tmp_path, **QUICK)
    code = "import stagedgpt as sg; print(sg.load('mine', store='.').frame.to_csv(), end='')"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == results.frame.to_csv() and "only at scale 0.01" in done.stderr
    again = sg.load("mine", [1], tmp_path, scale=0.01)
    assert again.model("=<b>pack", 1).config == RECIPE.model
    with pytest.raises(sg.InputError, match=r"FromTheEnd\(\): pass the same one as scheme="):
        again.model("scheme", 1)
    assert again.model("scheme", 1, OWN["FromTheEnd"]()).config == OWN["SCHEME"].model


def test_seeds_of_one_version_are_pooled_and_of_two_are_not(tmp_path, capsys):
    for number, seed in [(1, 0), (2, 1), (2, 2)]:
        sg.run(study(number), [seed], tmp_path, **QUICK)
    assert sg.load("mine", store=tmp_path).seeds == [1, 2]
    assert "an earlier version of the study: seed 0" in capsys.readouterr().err
    with pytest.raises(sg.InputError, match="lacks mine at seed 0"):
        sg.load("mine", [0, 1], tmp_path)


def test_list_and_report_show_what_is_finished_and_what_is_not(tmp_path, monkeypatch, capsys):
    sg.run(study(name="<i>mine"), store=tmp_path, **QUICK)
    monkeypatch.setattr(execute, "train_with", None)
    with pytest.raises(TypeError):
        sg.run(study(name="<i>mine"), [5], tmp_path, **QUICK)
    listed = said(capsys, "list", "--store", tmp_path)
    for part in (
        "<i>mine (scale 0.01, ",
        "=<b>pack, scheme",
        "finished: seeds 0-1",
        "cpu on cpu",
        "unfinished: seed 5",
    ):
        assert part in listed
    said(capsys, "report", "--store", tmp_path)
    page = (tmp_path / "report/index.html").read_text()
    assert "&lt;i&gt;mine" in page and "<i>" not in page and "<b>pack" not in page
    assert "unembed_size" in page and "unfinished: seed 5" in page and "study1.png" in page
    assert set(pd.read_csv(tmp_path / "report/results.csv")["family"]) == {"'=<b>pack", "scheme"}


def files_in(store):
    return set(store.rglob("*.*"))


def test_clean_removes_only_what_is_never_missed_and_only_when_told(tmp_path, capsys):
    store = shutil.copytree(HERE / "stores/format1_own_parts", tmp_path / "store")
    for number in (1, 2):
        sg.run(study(number), [0], store, **QUICK)
    next(store.glob("studies/*")).unlink()
    (store / "weights/notes.safetensors").touch()
    (store / "replaced").mkdir()
    for path in files_in(store):
        os.utime(path, (0, 0))
    fresh, old = (store / f"records/.{letter * 32}.tmp" for letter in "ab")
    fresh.touch()
    needed = files_in(store)
    old.touch()
    os.utime(old, (0, 0))
    record = next(store.glob("records/seed0-*"))
    shutil.copy(record, store / f"replaced/{record.stem}-0.json")
    before = files_in(store)
    assert "temporary files: 1\nduplicate records: 1" in said(capsys, "clean", "--store", store)
    assert files_in(store) == before
    said(capsys, "clean", "--store", store, "--delete")
    assert files_in(store) == needed


def test_clean_removes_the_study_or_the_versions_that_are_named(tmp_path, capsys, trained):
    store = shutil.copytree(HERE / "stores/format1_own_parts", tmp_path / "store")
    clean = ["clean", "--store", store, "--study"]
    sg.run(replace(study(name="other"), recipes={"trunk": RECIPE}), store=store, **QUICK)
    others = files_in(store)
    for number in (1, 2):
        sg.run(study(number), store=store, **QUICK)
    plan = said(capsys, *clean, "mine", "--older")
    assert "mine (scale 0.01), an older version" in plan and "scheme" not in plan
    assert "=<b>pack: the runs of seeds 0-1" in plan and ".json" not in plan
    said(capsys, *clean, "mine", "--older", "--delete")
    trained.clear()
    assert sg.run(study(2), store=store, **QUICK).seeds == [0, 1] and not trained
    assert "older=" not in said(capsys, "list", "--store", store)
    said(capsys, *clean, "mine", "--delete")
    assert files_in(store) == others
    assert "no study called 'mine' (it has: other)" in said(capsys, *clean, "mine", status=2)
    next(store.glob("studies/*")).write_text("")
    assert "is damaged" in said(capsys, *clean, "other", "--delete", status=2)
    assert files_in(store) == others


def test_older_runs_that_the_study_may_still_use_are_kept(tmp_path, capsys, trained):
    sg.run(study(), store=tmp_path, **QUICK)
    sg.run(replace(study(), probes=()), [0], tmp_path, **QUICK)
    said(capsys, "clean", "--store", tmp_path, "--study", "mine", "--older", "--delete")
    assert sg.load("mine", store=tmp_path, older=1).seeds == [1]
    trained.clear()
    assert sg.run(replace(study(), probes=()), store=tmp_path, **QUICK).seeds == [0, 1]
    assert not trained


def test_an_edit_that_is_interrupted_hides_nothing(tmp_path, capsys, monkeypatch):
    before = sg.run(study(1), store=tmp_path, **QUICK)
    monkeypatch.setattr(execute, "train_with", None)
    for scale in (0.01, 1):
        with pytest.raises(TypeError):
            sg.run(study(2), store=tmp_path, **QUICK | {"scale": scale})
    said(capsys, "clean", "--store", tmp_path, "--study", "mine", "--older", "--delete")
    assert sg.load("mine", store=tmp_path).frame.equals(before.frame)
    assert "a later version was started" in capsys.readouterr().err


def test_your_own_runs_come_before_the_published_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = replace(study(), recipes={"a": RECIPE.scaled(0.01)})
    results = sg.run(mine, **QUICK | {"scale": 1})
    assert sg.load("mine").frame.equals(results.frame) and sg.load(mine).frame.equals(results.frame)
    sg.run(replace(mine, name="bridge"), **QUICK | {"scale": 1})
    assert "your runs" in repr(sg.load("bridge")) and "made on" in repr(sg.load("bridge"))
    assert "published runs" in repr(sg.published("bridge", [0]))
    with pytest.raises(sg.InputError, match="runs lacks bridge at seed 4"):
        sg.load("bridge", [4])  # the published bridge is another study
    sg.run(carry.STUDY, [3], **QUICK | {"scale": 0.001})
    assert "published runs" in repr(sg.load(carry.STUDY))
    with pytest.raises(sg.InputError, match=r"carry\[digits=3\] at scale 1: pass scale=4"):
        sg.load(carry.STUDY.vary(digits=3))


def test_list_recognises_our_studies_in_a_released_store(capsys):
    listed = said(capsys, "list", "--store", HERE / "stores/format1")
    assert "5 runs from release 0.1" in listed and "recomposition: your runs, seed 7" in listed


def test_a_run_that_the_first_release_misjudged_is_trained_again(tmp_path, capsys):
    store = shutil.copytree(HERE / "stores/format1_own_parts", tmp_path / "store")
    assert sg.load(OWN["MISJUDGED"], store=store).diverged == [("plain", 8)]
    assert "when a probe gave NaN" in capsys.readouterr().err
    results = sg.run(OWN["MISJUDGED"], store=store, device="cpu")
    assert not results.diverged and results.table().notna().all(axis=None)


def test_a_released_store_without_weights_keeps_its_probes_values(tmp_path):
    written = HERE / "stores/format1_own_parts"
    shutil.copytree(written / "records", tmp_path / "records")
    frame = sg.load(replace(OWN["STUDY"], suites=[sg.Suite("layout")]), store=tmp_path).frame
    lines = frame.to_csv(index=False).splitlines()
    assert set(lines) < set((written / "results.csv").read_text().splitlines())
    assert (frame["metric"] == "unembed_size").sum() == 3


def test_a_replay_fails_when_every_run_diverged(tmp_path, monkeypatch, capsys):
    wild = {"a": replace(RECIPE, optimiser=sg.Optimiser(learning_rate=1e30))}
    monkeypatch.setattr(carry, "STUDY", replace(carry.STUDY, recipes=wild))
    command = ["replay", "carry", "--seeds", "0", "--scale", "0.01", "--store", tmp_path]
    assert "every run of carry diverged" in said(capsys, *command, "--device", "cpu", status=1)
    assert "diverged: a at seed 0" in said(capsys, "list", "--store", tmp_path)
    said(capsys, "report", "--store", tmp_path / "nowhere", status=2)
    assert json.loads(next(tmp_path.glob("records/*")).read_bytes())["run"]["diverged"]
