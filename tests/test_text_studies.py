"""A task written as text goes through the same store, statistics and figures as the sums."""

from dataclasses import dataclass, replace

import pytest
from matplotlib.figure import Figure
from torch import nn

import stagedgpt as sg
from stagedgpt import tasks
from stagedgpt.data import MIXED

QUIET = {"backend": "reference", "device": "cpu", "workers": 1, "progress": False}
TRAIN, TEST = tasks.sort(4, size=400).split(test=60, seed=0)
MODEL = sg.ModelConfig(1, 16, positions="absolute")
RECIPE = sg.Recipe(MODEL, [sg.Phase(30, [TRAIN])], sg.Optimiser(0.02, batch=16))
STUDY = sg.Study("sort", {"a": RECIPE}, [0], [TEST])
STRETCH = [1]


def exact(model, examples):
    said = sg.predict(model, list(examples.prompts))
    return sum(map(str.__eq__, said, examples.answers)) / len(examples)


def test_a_run_is_its_text_whatever_the_name(tmp_path, trained):
    results = sg.run(STUDY, store=tmp_path, **QUIET)
    assert results.table().iloc[0, 0] == exact(results.model("a"), TEST)
    assert sg.load("sort", store=tmp_path).frame.equals(results.frame)
    assert sg.load(STUDY, store=tmp_path).frame.equals(results.frame)
    text = results.describe("a")
    assert "Ladder" not in text and "free to the closing token" in text
    assert f"Weights: {sum(w.size for w in results.model('a').weights().values()):,}." in text

    for examples, count in [(TRAIN.named("other"), 1), (TRAIN[1:], 2)]:
        recipe = replace(RECIPE, phases=[sg.Phase(30, [examples])])
        sg.run(replace(STUDY, recipes={"a": recipe}), store=tmp_path, **QUIET)
        assert len(trained) == count
    other_test = replace(STUDY, suites=[TEST[:7]])  # it has the same name
    assert (
        sg.run(other_test, store=tmp_path, **QUIET).frame.query("metric == 'exact'").n.item() == 7
    )


def test_trained_prompts_are_left_out_or_marked(tmp_path):
    suites = [(TEST + TRAIN[:20]).named("mixed"), TRAIN.named("train")]
    results = sg.run(replace(STUDY, suites=suites), store=tmp_path, **QUIET)
    assert results.frame.query("metric == 'exact'")["n"].tolist() == [len(TEST), len(TRAIN)]
    assert results.fit == [("a", "train")]


def test_sizes_are_swept_and_lengths_drawn(tmp_path):
    study = replace(STUDY, suites=TEST.by_length()).sweep(size=[50, 200])
    results = sg.run(study, store=tmp_path, **QUIET)
    assert results.settings["size"].tolist() == [50, 200] and "digits" not in results.settings
    ax = results.plot(by="length", ax=Figure().subplots())
    assert ax.lines[0].get_xdata().tolist() == sorted(set(TEST.lengths()))
    assert [line.get_label().strip() for line in ax.lines] == ["size=50", "size=200"]


@dataclass(frozen=True)
class InField(sg.PositionScheme):
    def ids(self, p):
        return [(p.from_start + 1) // STRETCH[0]]


class Recurrent(nn.Module):
    def __init__(self, tokens):
        super().__init__()
        self.embed = nn.Embedding(tokens, 8)
        self.gru = nn.GRU(8, tokens, batch_first=True)

    def forward(self, tokens):
        return self.gru(self.embed(tokens) * STRETCH[0])[0]


@pytest.mark.parametrize(
    "own", [{"scheme": InField()}, {"network": sg.Network(Recurrent, tokens=len(TRAIN.vocabulary))}]
)
def test_a_users_model_is_stored_and_checked(own, tmp_path, monkeypatch):
    recipe = replace(RECIPE, model=own.get("network") or replace(MODEL, positions=own["scheme"]))
    study = replace(STUDY, recipes={"a": recipe})
    score = sg.run(study, store=tmp_path, **QUIET).table().iloc[0, 0]
    assert sg.load(study, store=tmp_path).table().iloc[0, 0] == score
    results = sg.load("sort", store=tmp_path)
    sg.save_model(results.model("a", **own), tmp_path / "stored")
    sg.save_model(sg.train(recipe, backend="reference", device="cpu"), tmp_path / "trained")
    for name in ("stored", "trained"):
        assert exact(sg.load_model(tmp_path / name, **own), TEST) == score
    monkeypatch.setitem(globals(), "STRETCH", [2])
    for name in ("stored", "trained"):
        with pytest.raises(sg.InputError, match="than when it was saved"):
            sg.load_model(tmp_path / name, **own)
    with pytest.raises(sg.InputError, match="than when it was saved"):
        results.model("a", **own)


def test_a_learning_is_run_stored_and_resumed_like_any_recipe(tmp_path, monkeypatch):
    train, test = tasks.reverse(4, size=400).split(test=40, seed=0)
    study = sg.Study("learned", {"a": sg.Learning(train, scale=0.2)}, [0], [test])
    results = sg.run(study, store=tmp_path, workers=1, progress=False)
    monkeypatch.setattr("stagedgpt.runs.execute.learned", None)
    assert sg.run(study, store=tmp_path, **QUIET).frame.equals(results.frame)
    loaded = sg.load("learned", store=tmp_path)
    sg.save_model(loaded.model("a"), tmp_path / "model")
    model = sg.load_model(tmp_path / "model")
    assert exact(model, test) == results.table().iloc[0, 0]
    assert str(model.origin) in loaded.describe("a") and loaded.settings["size"].item() == len(
        train
    )
    assert loaded.curves()["step"].max() == loaded.table("steps").iloc[0, 0]


MISTAKES = {
    r"as in suites=\[test\]": lambda: sg.Study("sort", {"a": RECIPE}),
    "must be a list, even of one": lambda: replace(STUDY, suites=TEST),
    "line 1": lambda: replace(STUDY, suites=[sg.Examples.from_lines(["é=é"])]),
    "vary its examples": lambda: STUDY.vary(digits=3),
    "trains on sums": lambda: replace(STUDY, recipes={"a": sg.Recipe(MODEL, [sg.Phase(1, MIXED)])}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_before_training(message, tmp_path, trained):
    with pytest.raises(sg.InputError, match=message):
        sg.run(MISTAKES[message](), store=tmp_path, **QUIET)
    assert not trained
