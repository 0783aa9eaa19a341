"""What the store promises: the same numbers every time, and nothing counted that should not be."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest

import stagedgpt as sg
from stagedgpt.cli import main
from stagedgpt.data import MIXED, Crossed, Repeats, Tails
from stagedgpt.model import SMALL
from stagedgpt.parts.probes import flag_probe
from stagedgpt.report import write_report
from stagedgpt.stages import carry

TRUNK = sg.Recipe(SMALL, (sg.Phase(6, MIXED),))
RECIPES = {"a": TRUNK.then(3, Repeats()), "b": TRUNK.then(3, Crossed(Tails("test", 4)))}
STUDY = sg.Study("toy", RECIPES, seeds=[0, 1], suites=[sg.Suite("incarry")])


def run(store, study=STUDY, **options):
    defaults = {"device": "cpu", "progress": False} | (
        {} if "executor" in options else {"workers": 1}
    )
    return sg.run(study, store=store, **defaults | options)


def files(store):
    return {p.name: p.read_bytes() for p in store.glob("[rw]*/*") if not p.name.startswith(".")}


def stamps(store):
    return {path.name: path.stat().st_mtime_ns for path in store.glob("records/*.json")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    store = tmp_path_factory.mktemp("finished")
    run(store)
    return store


@pytest.fixture
def store(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "store")


def test_a_trunk_is_trained_once_and_nothing_twice(store):
    before = stamps(store)
    assert len(before) == 2 * 3
    run(store)
    assert stamps(store) == before


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.slow
def test_same_numbers_whatever_the_workers_and_company(backend, tmp_path):
    run(tmp_path / "alone", replace(STUDY, recipes={"b": RECIPES["b"]}), seeds=[1], backend=backend)
    run(tmp_path / "together", workers=2, backend=backend)
    alone, together = files(tmp_path / "alone"), files(tmp_path / "together")
    assert len(alone) == 4 and alone.items() <= together.items()


def test_any_executor_gives_the_same_store(finished, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        run(tmp_path, executor=executor)
    assert files(tmp_path) == files(finished)


DAMAGE = {
    "empty": lambda text: b"",
    "cut": lambda text: text[:100],
    "binary": lambda text: b"\xff\x00" * 50,
    "other-json": lambda text: b"[1, 2]",
    "edited": lambda text: text.replace(b",1000]", b",1001]", 1),
}


@pytest.mark.parametrize("damage", [*DAMAGE, "misplaced"])
def test_a_damaged_record_is_named_left_out_and_retrained(damage, store, finished, capsys):
    path, other = (p for p in store.glob("records/seed1-*") if b"exact" in p.read_bytes())
    path.write_bytes(DAMAGE[damage](path.read_bytes()) if damage in DAMAGE else other.read_bytes())
    assert sg.load(STUDY, store=store).seeds == [0]
    assert f"{path} is damaged" in capsys.readouterr().err
    run(store)
    assert f"{path} is damaged" in capsys.readouterr().err
    assert files(store) == files(finished)


def test_damaged_weights_are_retrained(store, finished, capsys):
    for path in store.glob("weights/*"):
        path.write_bytes(path.read_bytes()[:-4] + b"oops")
    run(store)
    assert "is missing or changed" in capsys.readouterr().err
    assert files(store) == files(finished)


def test_a_full_disk_keeps_what_is_finished(finished, tmp_path, monkeypatch):
    room = iter(range(9))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(sg.InputError, match="No space left on device"):
            run(tmp_path)
    kept = stamps(tmp_path)
    assert len(kept) == 2 and not list(tmp_path.glob("*/.*"))
    run(tmp_path)
    assert kept.items() <= stamps(tmp_path).items() and files(tmp_path) == files(finished)


def test_backends_are_kept_apart_and_a_seed_counts_once(store):
    before = sg.load(STUDY, store=store).frame
    with pytest.raises(sg.InputError, match="lacks toy"):
        sg.load(STUDY, store=store, backend="stacked")
    assert set(run(store, backend="stacked").provenance["backend"]) == {"stacked"}
    assert len(stamps(store)) == 12  # it trained trunks of its own
    assert sg.load(STUDY, store=store).frame.equals(before)


def test_a_run_that_is_scored_and_trained_at_once_is_trained_once(tmp_path, trained):
    """Another backend's run lacks a score, and ours needs the same run as a trunk."""
    run(tmp_path, replace(STUDY, recipes={"trunk": TRUNK}, suites=()), backend="stacked")
    trained.clear()
    with ThreadPoolExecutor(4) as executor:
        run(tmp_path, replace(STUDY, recipes={"trunk": TRUNK} | RECIPES), executor=executor)
    assert sorted(lesson.recipe.steps for lesson in trained) == [3, 3, 3, 3, 6, 6]


def test_the_record_names_the_backend_that_ran(tmp_path):
    narrow = replace(TRUNK, model=sg.ModelConfig(width=12))
    study = replace(STUDY, recipes={"fits": TRUNK, "narrow": narrow}, seeds=[0])
    assert list(run(tmp_path, study, backend="cpu").provenance["backend"]) == ["cpu", "reference"]
    assert list(sg.load(study, store=tmp_path, backend="cpu").provenance["backend"]) == [
        "cpu",
        "reference",
    ]


def test_a_new_probe_measures_stored_weights(store, monkeypatch):
    before = sg.load(STUDY, store=store).frame
    monkeypatch.setattr("stagedgpt.backends.cpu.Kernel", None)  # training would now fail
    assert (
        run(store, replace(STUDY, probes=[flag_probe])).table("flag_margin").notna().all(axis=None)
    )
    assert sg.load(STUDY, store=store).frame.equals(before)


@pytest.mark.parametrize("backend", ["cpu", "reference", "stacked"])
def test_a_diverged_trunk_is_reported_in_its_branches(backend, tmp_path):
    wild = replace(RECIPES["a"], optimiser=sg.Optimiser(learning_rate=1e30))
    results = run(
        tmp_path, replace(STUDY, recipes={"calm": TRUNK, "wild": wild}, seeds=[0]), backend=backend
    )
    assert results.diverged == [("wild", 0)] and "wild DIVERGED" in repr(results)
    assert results.table("token_accuracy").iloc[:, 0].astype(bool).tolist() == [True, False]


def test_scales_are_never_mixed(tmp_path, capsys):
    run(tmp_path, carry.STUDY, seeds=[0], scale=0.001)
    run(tmp_path, carry.STUDY, seeds=[1], scale=0.002)
    assert main(["report", "--store", str(tmp_path)]) == 2
    assert "scales 0.001, 0.002: choose one with --scale" in capsys.readouterr().err
    page = write_report(tmp_path / "out", tmp_path, scale=0.002)
    table = pd.read_csv(tmp_path / "out/results.csv")
    assert list(table) == ["study", "family", "seed", "suite", "metric", "value", "n", "fit"]
    assert set(table["seed"]) == {1} and "Yours: seed 1 at scale 0.002" in page.read_text()
    claims = pd.read_csv(tmp_path / "out/claims.csv", index_col="claim")["verdict"]
    assert (claims["flag_margins"], claims["tens_signs"]) == ("inconclusive", "not run")
