"""Varied and swept studies, and what says how a number was made."""

from dataclasses import dataclass, replace
from functools import partial

import pytest
from matplotlib.figure import Figure
from safetensors import safe_open
from test_networks import recurrent

import stagedgpt as sg
from stagedgpt.cli import main
from stagedgpt.data import MIXED, Repeats
from stagedgpt.parts.lengths import Sums
from stagedgpt.parts.schemes import RoPE

QUIET = {"backend": "reference", "device": "cpu", "workers": 1, "progress": False}
RECIPE = sg.Recipe(sg.ModelConfig(), [sg.Phase(2, MIXED)], sg.Optimiser(batch=8))
STUDY = sg.Study("mine", {"base": RECIPE}, seeds=[0], suites=[sg.Suite("in_support")])
SUBTRACTION = sg.Operation.subtraction()
REVERSED = sg.Layout(reversed_answer=True)


def test_a_sweep_pivots_by_name_and_shares_its_runs_with_vary(tmp_path, trained):
    study = STUDY.sweep(width=[8, 16], learning_rate=(0.003, 0.03))
    sg.run(study, store=tmp_path, **QUIET)
    results = sg.load("mine[width=8/16,learning_rate=0.003/0.03]", store=tmp_path)
    table = results.settings.join(results.table("token_accuracy"))
    pivot = table.pivot(index="width", columns="learning_rate", values="in_support_2digit")
    alone = sg.run(STUDY.vary(width=16, learning_rate=0.03), store=tmp_path, **QUIET)
    assert pivot.shape == (2, 2) and pivot[0.03][16] == alone.table("token_accuracy").iloc[0, 0]
    assert len(trained) == 4
    assert results.settings.equals(sg.load(study, store=tmp_path).settings)


def test_a_sweep_takes_a_networks_settings_and_operations(tmp_path):
    network = STUDY.vary(network=sg.Network(recurrent(), width=4))
    study = network.sweep(dropout=[0.1, 0.5], operation=[sg.Operation.addition(), SUBTRACTION])
    results = sg.run(study, store=tmp_path, **QUIET)
    assert results.settings[["dropout", "operation"]].values.tolist() == [
        [0.1, "addition"],
        [0.1, "subtraction"],
        [0.5, "addition"],
        [0.5, "subtraction"],
    ]
    assert len({record.weights for record in results.records.values()}) == 4
    suites = study.extra_suites["base[dropout=0.5,operation=subtraction]"]
    assert not study.suites and [suite.operation for suite in suites] == [SUBTRACTION]


def test_no_two_variations_share_a_name():
    net = recurrent()
    networks = [
        *(sg.Network(net, width=8, dropout=dropout) for dropout in (0.1, 0.3, 1)),
        sg.Network(net, width=8, both_ways=1),
        *(sg.Network(partial(net, 8, dropout=dropout)) for dropout in (0.1, 0.3)),
        sg.Network(net, width=8, dropout=1, layout=sg.Layout(padded=False)),
        sg.Network(net, width=8, dropout=1, operation=SUBTRACTION),
    ]
    varied = [STUDY.vary(network=network) for network in networks]
    varied += [STUDY.vary(positions=RoPE(base)) for base in (100, 1000)]
    varied += [STUDY.vary(operation=sg.Operation.subtraction(base)) for base in (5, 10)]
    assert len({study.name for study in varied}) == len(varied)


def test_a_network_keeps_the_operation_of_the_study_that_it_joins():
    study = STUDY.vary(operation=SUBTRACTION).vary(network=sg.Network(recurrent(), width=8))
    assert study.recipes["base"].model.operation == SUBTRACTION
    assert [suite.operation for suite in study.suites] == [SUBTRACTION]


def test_a_network_keeps_the_layout_of_the_study_that_it_joins():
    study = STUDY.vary(layout=REVERSED).vary(network=sg.Network(recurrent(), width=8))
    assert study.recipes["base"].model.layout == REVERSED


def test_any_field_is_swept_shown_and_drawn(tmp_path):
    recipe = replace(RECIPE, model=sg.ModelConfig(positions=RoPE())).then(1, Repeats())
    study = replace(STUDY, recipes={"a": recipe}).sweep(size=[10, 1000], base=[5, 50])
    results = sg.run(study.vary(phase2__steps=3), store=tmp_path, **QUIET)
    settings = results.settings[["size", "positions__base", "phase2__steps", "steps"]]
    assert settings.values.tolist() == [[s, b, 3, 5] for s in (10, 1000) for b in (5, 50)]
    ax = Figure().subplots()
    assert results.plot("token_accuracy", x="size", ax=ax) is ax
    lines = {line.get_label().strip(): line.get_xydata().tolist() for line in ax.lines}
    scores = results.table("token_accuracy").iloc[:, 0]
    assert lines["base=50"] == [[s, scores[f"a[size={s},base=50]"]] for s in (10, 1000)]
    assert list(lines) == ["base=5", "base=50"]
    for x, places in {"base": [5, 50], "pack3__size": [10, 1000]}.items():
        drawn = results.plot(x=x, ax=Figure().subplots()).lines
        assert [line.get_xdata().tolist() for line in drawn] == [places, places]


def with_eps(eps=1e-5):
    return recurrent()(8)


def any_settings(**settings):
    return with_eps(**settings)


def test_a_network_that_takes_any_setting_is_given_its_own():
    study = STUDY.vary(network=sg.Network(any_settings)).vary(network__eps=1, batch=2)
    assert study.recipes["base"].model.settings == {"eps": 1}


MISTAKES = {
    "say network__eps or optimiser__eps": lambda: STUDY.vary(network=sg.Network(with_eps), eps=1),
    "eps fits 2 parts": lambda: STUDY.vary(network=sg.Network(any_settings)).sweep(eps=[1]),
    "undo the width": lambda: STUDY.vary(width=64).vary(network=sg.Network(with_eps)),
    "undo the sweep": lambda: STUDY.sweep(steps=[1, 2]).vary(phase1__steps=3),
    "undo the layout": lambda: STUDY.sweep(layout=[sg.Layout()]).vary(
        network=sg.Network(with_eps, layout=REVERSED)
    ),
    "say pack1__padding or pack2__padding": lambda: STUDY.sweep(padding=[0]),
    "pass layout= to choose": lambda: STUDY.vary(layout=REVERSED).vary(
        network=sg.Network(with_eps, layout=sg.Layout(reversed_operands=True))
    ),
    "1,000 combinations": lambda: STUDY.sweep(batch=range(1, 41)).sweep(steps=range(1, 41)),
    "this one makes more": lambda: STUDY.sweep(batch=range(1, 10**12)),
    "no setting called 'dropout'": lambda: STUDY.sweep(dropout=[0.1]),
    "width must be a list": lambda: STUDY.sweep(width=16),
    "values that differ": lambda: STUDY.sweep(width=[16, 16]),
    "betas must be a list": lambda: STUDY.sweep(betas=(0.9, 0.95)),
    "cannot be swept": lambda: STUDY.sweep(digits=[2, 3]),
    "needs a setting": STUDY.sweep,
    "from 1 to 1,000": lambda: STUDY.sweep(batch=range(1, 100), layers=range(1, 100)),
    "learning_rate must be a number": lambda: STUDY.vary(learning_rate="fast"),
    "must be of type Operation": lambda: STUDY.vary(operation="subtraction"),
    "is of subtraction": lambda: sg.load(replace(STUDY, suites=[Sums("length", 3, SUBTRACTION)])),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(sg.InputError, match=message):
        MISTAKES[message]()


@pytest.mark.parametrize(
    ("flag", "name", "words"),
    [
        ("operation=subtraction", "operation=subtraction", "subtraction"),
        ("base=5,digits=3", "digits=3,base=5", "base 5"),
        ("layout=unpadded", "layout=unpadded", "unpadded; operands"),
        ("betas=0.5/0.9,eps=1e-6", "betas=[0.5,0.9],eps=1e-06", "betas (0.5, 0.9), eps 1e-06"),
    ],
)
def test_the_command_line_varies_and_reports(flag, name, words, tmp_path):
    options = ["--seeds", "0", "--scale", "0.0005", "--backend", "reference", "--workers", "1"]
    assert main(["replay", "carry", "--vary", flag, "--store", str(tmp_path), *options]) == 0
    assert words in sg.load(f"carry[{name}]", store=tmp_path).describe("probe_all")


@dataclass(frozen=True)
class Every(sg.PositionScheme):
    period: int

    def ids(self, p):
        return [p.index % self.period]


def test_a_name_and_a_model_file_say_what_made_the_run(tmp_path):
    recipe = replace(RECIPE, model=sg.ModelConfig(positions=Every(3))).then(6, Repeats(size=50))
    results = sg.run(replace(STUDY, recipes={"a": recipe}), [4], tmp_path, scale=0.5, **QUIET)
    text = sg.load("mine", store=tmp_path).describe("a", 4)
    assert text == results.describe("a", 4)
    for words in (
        "1 layer of width 16",
        "Positions: Every(period=3)",
        "learning rate 0.003, batch 8",
        "Phase 2: 3 steps, adding Repeats(size=50)",
        "Seed: 4",
        "reference backend on cpu",
        f"stagedgpt {sg.__version__}",
    ):
        assert words in text

    path = tmp_path / "model.safetensors"
    model = results.model("a", 4)
    sg.save_model(model, path)
    with safe_open(path, "np") as file:
        assert file.metadata()["description"] in text
    with pytest.raises(sg.InputError, match=r"Every\(period=3\): pass the same one"):
        sg.load_model(path)
    assert sg.load_model(path, scheme=Every(3)).origin == model.origin

    model.w["token"].data += 1
    sg.save_model(model, path)
    assert "changed after this training" in str(sg.load_model(path, scheme=Every(3)).origin)
