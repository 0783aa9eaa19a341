"""Checkpoints, exports and varied studies."""

from dataclasses import replace

import pytest

import stagedgpt as sg
from stagedgpt.claims import PAPER, scorecard
from stagedgpt.cli import main
from stagedgpt.data import MIXED, Repeats
from stagedgpt.stages import carry

RECIPE = sg.Recipe(sg.ModelConfig(), [sg.Phase(5, MIXED)], sg.Optimiser(batch=16)).then(
    4, Repeats()
)
STUDY = sg.Study("mine", {"a_&%b": RECIPE}, seeds=[0], suites=[sg.Suite("layout")], every=2)
QUIET = {"device": "cpu", "workers": 1, "progress": False}
ENGINES = [
    *((backend, "cpu") for backend in ("reference", "cpu", "stacked")),
    pytest.param("stacked", "cuda", marks=pytest.mark.cuda),
]


def size(run, suite):
    return {"size": (abs(run.model.weights()["unembed"]).sum(), 1)}


@pytest.mark.parametrize(("backend", "device"), ENGINES)
def test_checkpoints_are_the_run_stopped_early(backend, device, tmp_path, monkeypatch):
    engine = {"backend": backend, "device": device}
    early = replace(RECIPE, phases=[RECIPE.phases[0], replace(RECIPE.phases[1], stop=1)])
    expected = {
        step: abs(sg.train(recipe, **engine).weights()["unembed"]).sum()
        for step, recipe in {6: early, 9: RECIPE}.items()
    }
    sg.run(STUDY, store=tmp_path, **QUIET | engine)
    monkeypatch.setattr("stagedgpt.runs.execute.train_with", None)  # a new probe trains nothing
    curves = sg.run(replace(STUDY, probes=[size]), store=tmp_path, **QUIET | engine).curves()
    assert list(curves) == ["family", "seed", "step", "suite", "metric", "value"]
    for metric in ("loss", "exact", "size"):
        assert curves["step"][curves["metric"] == metric].tolist() == [2, 4, 5, 6, 8, 9]
    found = curves.query("metric == 'size'").set_index("step")["value"][list(expected)].to_dict()
    assert found == pytest.approx(expected, rel=1e-5 * (device == "cuda"), abs=0)


def test_exports_keep_names_as_text(tmp_path):
    results = sg.run(STUDY, [0, 1], tmp_path, **QUIET)
    latex = results.to_latex("token_accuracy")
    assert r"a\_\&\%b" in latex and r"\toprule" in latex
    assert f"{results.table('token_accuracy').iloc[0, 0]:.3f}" in latex
    assert "a_&amp;%b" in results._repr_html_()


@pytest.mark.parametrize("name", [name for name in PAPER if name != "splits"])
def test_a_longer_ladder_takes_its_packs_and_suites_along(name):
    study = PAPER[name].STUDY.vary(digits=4, width=24)
    assert {suite.width for suite in study.suites} == {4, 5}
    for recipe in study.recipes.values():
        assert (recipe.model.width, recipe.model.max_digits) == (24, 5)
        assert {part.width for part in recipe.corpus(seed=0)} <= {4, 5}


def test_a_varied_replay_is_judged_and_reported(tmp_path, capsys):
    where = ["--store", str(tmp_path), "--scale", "0.002"]
    vary = ["--vary", "width=32", "--vary", "digits=3"]
    assert main(["replay", "carry", "--seeds", "0", "--workers", "1", *vary, *where]) == 0
    results = sg.load(carry.STUDY.vary(width=32, digits=3), store=tmp_path, scale=0.002)
    card = scorecard([results]).set_index("claim")
    assert card["seeds"]["flag_margins_hundreds"] == 1 and not card["paper"]["upper_before_tail"]
    assert card["reason"]["tens_only"] == "there are no runs of bridge"
    assert main(["report", *where, "--out", str(tmp_path / "report")]) == 0
    assert "carry[width=32,digits=3]" in (tmp_path / "report/index.html").read_text("utf-8")
    assert main(["replay", "carry", "--vary", "depth=2", *where]) == 2
    assert "depth" in capsys.readouterr().err
