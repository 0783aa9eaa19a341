"""All that works for our GPT works for a user's own module."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from test_any_order import CtrlC
from torch import nn

import stagedgpt as sg
from stagedgpt.data import MIXED, Repeats
from stagedgpt.model import activations
from stagedgpt.parts.lengths import Sums
from stagedgpt.parts.probes import flag_probe
from stagedgpt.runs.checks import trial_tokens
from stagedgpt.workers import local_workers


def recurrent(squash=torch.tanh):
    class Recurrent(nn.Module):  # local, so a worker cannot import it: as in a notebook
        def __init__(self, width, dropout=0.2, both_ways=False):
            super().__init__()
            self.embed, self.drop = nn.Embedding(13, width), nn.Dropout(dropout)
            self.gru = nn.GRU(width, width, batch_first=True, bidirectional=both_ways)
            self.head = nn.Linear(width * (1 + both_ways), 13)
            self.register_buffer("steps", torch.tensor(0))

        def forward(self, tokens):
            self.steps += self.training
            return self.head(self.drop(squash(self.gru(self.embed(tokens))[0])))

    return Recurrent


NETWORK = sg.Network(recurrent(), width=8)
TRUNK = sg.Recipe(NETWORK, [sg.Phase(4, MIXED)], sg.Optimiser(batch=16))
RECIPES = {"trunk": TRUNK, "branch": TRUNK.then(3, Repeats())}
STUDY = sg.Study("mine", RECIPES, seeds=[0], suites=[sg.Suite("incarry")], probes=[flag_probe])
QUIET = {"device": "cpu", "workers": 1, "progress": False}
SUMS = sg.Suite("layout").problems(0)[:50]


def same(first, second):
    first, second = first.weights(), second.weights()
    return first.keys() == second.keys() and all((first[n] == second[n]).all() for n in first)


def with_network(network):
    return replace(STUDY, recipes={"trunk": replace(TRUNK, model=network)})


def test_a_trunk_is_shared_and_buffers_are_kept(tmp_path, trained):
    results = sg.run(STUDY, store=tmp_path, **QUIET)
    assert [lesson.recipe.steps for lesson in trained] == [4, 3]
    assert [int(results.model(family).steps) for family in RECIPES] == [4, 7]
    assert results.table("flag_margin").notna().all(axis=None)
    assert {path.suffix for path in tmp_path.glob("weights/*")} == {".safetensors"}


def test_dropout_is_seeded_in_training_and_off_afterwards():
    torch.manual_seed(1)
    first = sg.train(TRUNK, device="cpu")
    torch.manual_seed(2)
    before = torch.get_rng_state()
    assert same(first, sg.train(TRUNK, device="cpu"))
    assert torch.equal(before, torch.get_rng_state())
    without = replace(TRUNK, model=sg.Network(recurrent(), width=8, dropout=0.0))
    assert not same(first, sg.train(without, device="cpu"))
    assert torch.equal(*(activations(first, SUMS)["logits"] for _ in range(2)))


@pytest.mark.slow
def test_it_trains_here_unless_an_executor_is_given(tmp_path, trained):
    sg.run(STUDY, [0, 1], tmp_path / "here", **QUIET | {"workers": 2})
    assert len(trained) == 4
    with local_workers(2) as executor:
        results = sg.run(STUDY, [0, 1], tmp_path, device="cpu", executor=executor, progress=False)
    assert len(trained) == 4
    for seed in (0, 1):
        assert same(results.model("branch", seed), sg.train(RECIPES["branch"], seed, device="cpu"))


def test_it_is_trained_at_every_run_unless_resumed(tmp_path, trained, capsys):
    counts = []
    for squash, resume in [(torch.tanh, 0), (torch.tanh, 0), (torch.tanh, 1), (torch.sigmoid, 1)]:
        study = with_network(sg.Network(recurrent(squash), width=8))
        sg.run(study, store=tmp_path, resume=bool(resume), **QUIET)
        counts.append((len(trained), "resume=True" in capsys.readouterr().err))
    assert counts == [(1, False), (2, True), (2, False), (3, False)]


def test_resuming_after_an_interrupted_edit_does_not_mix_the_two(tmp_path):
    config = {"dropout": 0.2}  # it acts only in training
    kind = recurrent()

    def build():
        return kind(8, config["dropout"])

    def other():
        return kind(4, config["dropout"])

    recipes = {each.__name__: replace(TRUNK, model=sg.Network(each)) for each in (build, other)}
    study = replace(STUDY, recipes=recipes, seeds=[0, 1])
    before = sg.run(study, store=tmp_path, **QUIET)
    config["dropout"] = 0.6
    with pytest.raises(KeyboardInterrupt):
        sg.run(study, store=tmp_path, device="cpu", executor=CtrlC(jobs=1), progress=False)
    resumed = sg.run(study, store=tmp_path, resume=True, **QUIET)
    assert resumed.frame.equals(sg.run(study, store=tmp_path / "fresh", **QUIET).frame)
    assert sg.load("mine", store=tmp_path, older=1).frame.equals(before.frame)
    assert not before.frame.equals(resumed.frame)


def test_what_resuming_keeps(tmp_path, trained):
    kind = recurrent()
    kind.__qualname__ = "Recurrent"  # as at the top of a script

    def trains(study, seeds, resume=True):
        trained.clear()
        sg.run(study, seeds, tmp_path, resume=resume, **QUIET)
        return sorted(lesson.seed for lesson in trained)

    study = with_network(sg.Network(kind, width=8))
    assert [trains(study, [seed], resume=False) for seed in (0, 1)] == [[0], [1]]
    with pytest.raises(KeyboardInterrupt):  # the user forgot resume, and stops at the notice
        sg.run(study, [0, 1], tmp_path, device="cpu", executor=CtrlC(jobs=0), progress=False)
    assert trains(study, [0, 1, 2, 3]) == [2, 3]
    assert trains(replace(study, name="renamed"), [0]) == []
    assert trains(study, [2], resume=False) == [2] and trains(study, [1, 2, 3]) == [3]
    kind.__init__.__defaults__ = (0.9, False)
    assert trains(study, [0]) == [0]
    for name, network in {"a": lambda: kind(8, 0.0), "b": lambda: kind(8, 0.5)}.items():
        assert trains(replace(with_network(sg.Network(network)), name=name), [0]) == [0]


def test_seeds_of_two_calls_are_pooled_only_when_resumed(tmp_path):
    for seed, resume, pooled in [(0, False, [0]), (1, True, [0, 1]), (2, False, [2])]:
        sg.run(STUDY, [seed], tmp_path, resume=resume, **QUIET)
        assert sg.load("mine", store=tmp_path).seeds == pooled


def test_results_are_plain_data_and_check_their_models(tmp_path):
    config = {"long": 1.0}

    def squash(x):
        return torch.tanh(x * (config["long"] if x.shape[1] > 20 else 1))

    network = sg.Network(recurrent(squash), width=8)
    results = sg.run(
        replace(with_network(network), suites=[Sums("nines", 7)]), None, tmp_path, **QUIET
    )
    copy = pickle.loads(pickle.dumps(results))  # pickle could not take the local class
    loaded = sg.load("mine", store=tmp_path)
    assert (copy.recipes, copy.records) == (loaded.recipes, loaded.records)
    sg.save_model(results.model("trunk"), tmp_path / "model")
    config["long"] = 2.0
    with pytest.raises(sg.InputError, match="computes something else"):
        results.model("trunk")
    with pytest.raises(sg.InputError, match="computes something else"):
        sg.load_model(tmp_path / "model", network=network)


def test_the_trial_tokens_are_64_bit_on_windows_too(monkeypatch):
    class Windows(np.random.RandomState):
        def randint(self, low, high=None, size=None, dtype=np.int32):
            return super().randint(low, high, size, dtype)

    expected = trial_tokens(NETWORK, 2, width=3)
    monkeypatch.setattr(np.random, "RandomState", Windows)
    found = trial_tokens(NETWORK, 2, width=3)
    assert found.dtype == torch.int64 and torch.equal(found, expected)


def test_it_is_saved_opened_by_name_and_diagnosed(tmp_path):
    model = sg.run(STUDY, store=tmp_path, **QUIET).model("trunk")
    sg.save_model(model, path := tmp_path / "model.safetensors")
    assert sg.predict(sg.load_model(path, network=NETWORK), SUMS) == sg.predict(model, SUMS)
    assert same(sg.load("mine", store=tmp_path).model("trunk", network=NETWORK), model)
    assert sg.diagnose(model).rungs["in_support"].status == "failed"
    with pytest.raises(sg.InputError, match=r"pass the same sg\.Network"):
        sg.load_model(path)
    with pytest.raises(sg.InputError, match="computes something else"):
        sg.load_model(path, network=sg.Network(recurrent(torch.sigmoid), width=8))


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (sg.Network(recurrent(), width=8, both_ways=True), "sees the future"),
        (sg.Network(nn.Embedding, num_embeddings=13, embedding_dim=12), "logits of shape"),
        (sg.Network(recurrent(), size=8), "size"),
        (sg.Network(recurrent(lambda x: x - x.mean(0)), width=8), "reads across the rows"),
    ],
)
def test_a_wrong_network_is_refused_before_training(network, cause, tmp_path, trained):
    with pytest.raises(sg.InputError, match=cause) as error:
        sg.run(with_network(network), store=tmp_path, **QUIET)
    assert "\n" not in str(error.value) and not trained


def test_a_reversed_answer_is_turned_back():
    class Counting(nn.Embedding):
        def forward(self, tokens):
            return torch.eye(13)[torch.arange(tokens.shape[1]) % 10] + 0 * super().forward(tokens)

    said = []
    for layout in (sg.Layout(), sg.Layout(reversed_answer=True)):
        network = sg.Network(Counting, layout=layout, num_embeddings=13, embedding_dim=13)
        said += sg.predict(sg.train(replace(TRUNK, model=network), device="cpu"), SUMS[:1])
    assert said == ["8901", "1098"]


@pytest.mark.cuda
def test_a_network_trains_on_a_gpu(tmp_path):
    recipe = replace(TRUNK, model=sg.Network(recurrent(), width=8, dropout=0.0))
    results = sg.run(with_network(recipe.model), store=tmp_path, **QUIET | {"device": "cuda"})
    for name, weights in sg.train(recipe, device="cpu").weights().items():
        np.testing.assert_allclose(results.model("trunk").weights()[name], weights, atol=2e-3)
