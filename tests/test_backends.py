"""Each fast path starts from the reference's weights and batches, and must compute the same."""

import os
import platform
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from unittest import mock

import numpy as np
import pytest
import torch

import stagedgpt as sg
from stagedgpt import tasks
from stagedgpt.backends.choice import Engine
from stagedgpt.backends.cpu import Kernel
from stagedgpt.backends.stacked import Stack
from stagedgpt.backends.trainers import train_with
from stagedgpt.core import notify_once
from stagedgpt.data import MIXED, AllSums, Crossed, Layout, Tails
from stagedgpt.frames import on_device
from stagedgpt.lessons import Lesson, chosen_frame
from stagedgpt.model import GPT, LARGE, SMALL, ModelConfig, PositionScheme, initial_weights
from stagedgpt.parts.packs import MixedLengths
from stagedgpt.parts.schemes import Abacus, ALiBi, ColumnRelative, PositionCoupling, RoPE
from stagedgpt.stages import bridge, layout
from stagedgpt.training import IGNORED, Optimiser, Phase, Recipe, batch_loss, resolved

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
PACKS = (*MIXED, Crossed(Tails("test", 8)))


def lesson(recipe, seed=0, steps=1, sharpen=3.0, **optimiser):
    """Larger weights than at the start, so that attention is far from uniform."""
    phases = (replace(recipe.phases[0], steps=steps),)
    recipe = replace(recipe, phases=phases, optimiser=replace(recipe.optimiser, **optimiser))
    start = {
        name: np.float32(sharpen) * w for name, w in initial_weights(recipe.model, seed).items()
    }
    return Lesson(recipe, seed, start)


def families(size):
    """The six families on their own corpora, and one on true 3-digit rows as well."""
    six = [
        replace(r, model=replace(size, positions=r.model.positions))
        for r in layout.STUDY.recipes.values()
    ]
    mixed = [replace(r, phases=(Phase(1, PACKS),)) for r in six[2:]]
    return six + mixed


GROUPS = {
    "small": families(SMALL),
    "large": families(LARGE),
    "sequence-loss": [Recipe(LARGE, (Phase(1, PACKS),), Optimiser(loss="sequence"))],
    "odd-shapes": [Recipe(ModelConfig(3, 24, 2, context=16), (Phase(1, (*PACKS, AllSums(2))),))],
}
REVERSED = replace(SMALL, layout=Layout(reversed_answer=True, reversed_operands=True))
GROUPS["reversed-with-decay"] = [Recipe(REVERSED, (Phase(1, PACKS),), Optimiser(weight_decay=3))]


@dataclass(frozen=True)
class Everything(PositionScheme):
    """All that a scheme can say at once: two ids that may coincide, a key that only some heads
    see, a relation that hides keys, and angles that depend on the width. All depend on the
    offset."""

    def offsets(self, width):
        return 7 - width

    def ids(self, p):
        return [p.offset + p.index, p.role]

    def relation(self, query, key):
        return np.where(
            (query.index - key.index) % 5 == 3, -1, (query.role + 2 * key.role + key.offset) % 11
        )

    def bias(self, query, key, heads):
        head = np.arange(heads)[:, None, None]
        return np.where(
            query.index - key.index == head + 1, -np.inf, np.sin(head + key.index + query.offset)
        )

    def angles(self, p, pairs):
        return np.outer(p.column * (1 + p.offset) + p.width, 1 + np.arange(pairs))


for scheme in (ColumnRelative(), PositionCoupling(), Abacus(), RoPE(), ALiBi(), Everything()):
    config = replace(REVERSED, layers=2, positions=scheme)
    GROUPS[type(scheme).__name__] = [
        Recipe(config, (Phase(1, packs),)) for packs in (PACKS, MIXED[:1])
    ]
GROUPS["everything-in-one-layer"] = [
    Recipe(ModelConfig(1, 24, 3, Everything()), (Phase(1, PACKS),), Optimiser(weight_decay=3))
]
UNPADDED, MINUS = Layout(padded=False), sg.Operation.subtraction()
GROUPS["operations-and-unpadded"] = [
    Recipe(replace(LARGE, **changes), (Phase(1, PACKS),))
    for changes in (
        {"operation": MINUS},
        {"operation": sg.Operation.addition(base=7)},
        {"layout": UNPADDED},
        {"layout": Layout(True, True, padded=False), "operation": MINUS},
    )
]
GROUPS["unpadded-mixed-lengths"] = [
    Recipe(replace(LARGE, layout=UNPADDED, context=19), (Phase(1, (MixedLengths(5),)),))
]
GROUPS["unpadded-everything"] = [
    Recipe(ModelConfig(2, 16, 4, Everything(), layout=UNPADDED), (Phase(1, PACKS),))
]
GROUPS["unpadded-window-on-every-token"] = [
    Recipe(
        replace(SMALL, positions=ColumnRelative(ordered=True), layout=Layout(True, padded=False)),
        (Phase(1, PACKS),),
        Optimiser(loss="sequence"),
    )
]


@dataclass(frozen=True)
class ByFields(PositionScheme):
    """All that a scheme can say about text. Its attention differs with the shape and the offset."""

    def offsets(self, width):
        return 2

    def ids(self, p):
        return [p.offset + p.field, p.from_end + 1]

    def relation(self, query, key):
        hidden = (query.field - key.field == 1) & (key.from_start == 1)
        return np.where(hidden, -1, (key.opener + query.from_start + key.offset) % 7)

    def bias(self, query, key, heads):
        return np.sin(np.arange(heads)[:, None, None] + key.from_end + query.field)

    def angles(self, p, pairs):
        return np.outer(p.from_start + p.width, 1 + np.arange(pairs))


def on_text(scheme, examples, layers=2, **optimiser):
    config = ModelConfig(layers, positions=scheme)
    return resolved(Recipe(config, (Phase(1, [examples]),), Optimiser(**optimiser)))


SCRATCHPAD = tasks.addition(3, 100, answer="scratchpad")  # up to 31 tokens: blocks of one group
GROUPS["text"] = [on_text(name, SCRATCHPAD) for name in ("absolute", "digit_aware", "no_position")]
GROUPS["text-by-fields"] = [on_text(ByFields(), tasks.addition(2, 100))]
GROUPS["text-rope"] = [on_text(RoPE(), tasks.sort(6, 100), loss="sequence")]
GROUPS["text-300-words"] = [on_text(Abacus(5), tasks.modular_addition(300)[::89], layers=1)]
GROUPS["warmed-up-and-clipped"] = [
    Recipe(SMALL, (Phase(1, packs),), Optimiser(0.03, warmup=4, schedule="cosine", clip=0.5))
    for packs in (MIXED, MIXED[:1])
]
groups = pytest.mark.parametrize("recipes", GROUPS.values(), ids=GROUPS)


def reference(lesson):
    """The logits, loss and gradients of the first batch, in double precision."""
    model, rows = GPT(lesson.recipe.model, lesson.start).double(), lesson.rows
    batch, offsets = next(lesson.batches())[0]
    frame = on_device(chosen_frame(lesson.frames, rows.shape_of[batch], offsets), "cpu")
    inputs, targets = (torch.from_numpy(a[batch]).long() for a in (rows.inputs, rows.targets))
    loss = batch_loss(model, inputs, targets, frame)
    loss.backward()
    gradients = {name: w.grad.numpy() for name, w in model.w.items()}
    return model(inputs, frame).detach().numpy(), loss.item(), gradients


@cache
def smooth_sharpening(recipe, seed):
    for sharpen in np.arange(3, 3.2, 0.01):
        candidate = lesson(recipe, seed, sharpen=sharpen, batch=90, clip=None)
        with mock.patch("torch.relu", wraps=torch.relu) as relu:
            reference(candidate)
        if all(call.args[0].abs().min() > 3e-6 for call in relu.call_args_list):
            return sharpen
    raise AssertionError("every candidate sits on a kink")


def smooth_lesson(recipe, seed=0):
    """A lesson with no ReLU within rounding of its kink, where the gradient has two values."""
    return lesson(recipe, seed, sharpen=smooth_sharpening(recipe, seed), batch=90, clip=None)


def assert_near(found, expected, tolerance, name=""):
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected) + 1e-12, name


@groups
def test_kernel_loss_and_every_gradient(recipes):
    for each in map(smooth_lesson, recipes):
        kernel, (_, loss, gradients) = Kernel(each), reference(each)
        assert kernel.train()[1][0] == pytest.approx(loss, rel=1e-5)
        assert kernel.gradients.keys() == gradients.keys()
        for name, expected in gradients.items():
            assert_near(kernel.gradients[name], expected, 1e-5, name)


@groups
def test_kernel_logits(recipes):
    """The kernel keeps only its last block, so the batch is small."""
    for each in (lesson(recipe, batch=8) for recipe in recipes):
        kernel, expected = Kernel(each), reference(each)[0]
        kernel.train()
        data, sight, logits = kernel.arrays.data, kernel.arrays.sight, kernel.arrays.v.logits
        examples, order = next(each.batches())[0, 0], data.order.tolist()
        for member in order[order.index(data.members[0, 0]) :]:
            group, lane = np.argwhere(data.members == member)[0]
            scored = np.flatnonzero(each.rows.targets[examples[member]] != IGNORED)
            found = logits[sight.row_of[group, scored], : data.tokens, lane]
            assert_near(found, expected[member, scored], 1e-5)


@groups
@pytest.mark.parametrize("device", DEVICES)
def test_stack_logits_loss_and_every_gradient(recipes, device):
    lessons = [smooth_lesson(recipe, seed) for seed, recipe in enumerate(recipes)]
    stack = Stack(lessons, device)
    batch = torch.from_numpy(np.stack([next(each.batches())[0] for each in lessons], axis=1)).to(
        device
    )
    losses, logits = stack.losses(*batch), stack.logits(*batch).detach().cpu().numpy()
    gradients = stack.named(torch.autograd.grad(losses.sum(), stack.flat)[0].cpu())
    for i, each in enumerate(lessons):
        expected_logits, loss, expected_gradients = reference(each)
        expected_logits = expected_logits[:, stack.first :]
        assert_near(logits[i].T[:, : expected_logits.shape[1]], expected_logits, 1e-5)
        assert losses[i].item() == pytest.approx(loss, rel=1e-5)
        for name, expected in expected_gradients.items():
            assert_near(gradients[name][i, : len(expected)].numpy(), expected, 1e-5, name)


@groups
@pytest.mark.parametrize("device", DEVICES)
def test_ten_optimiser_steps(recipes, device):
    lessons = [lesson(recipe, seed, steps=10, batch=40) for seed, recipe in enumerate(recipes)]
    expected = train_with(lessons, Engine("reference", "cpu"))
    for backend in ("cpu" if device == "cpu" else "reference", "stacked"):
        found = train_with(lessons, Engine(backend, device))
        for each, (weights, losses), (their_weights, their_losses) in zip(
            lessons, found, expected, strict=True
        ):
            np.testing.assert_allclose(losses, their_losses, rtol=1e-3)
            for name, start in each.start.items():  # compare the change, which is the smaller thing
                assert_near(
                    weights[name] - start, their_weights[name] - start, 2e-2, (backend, name)
                )


@pytest.mark.parametrize("backend", ["reference", "cpu", "stacked"])
def test_clipping_shortens_the_gradient(backend):
    """With a huge eps, Adam's step is in proportion to the gradient."""
    each = lesson(GROUPS["small"][1], batch=8, learning_rate=1e3, eps=1e3, clip=0.25)
    ((weights, _),) = train_with([each], Engine(backend, "cpu"))
    moved = np.concatenate([(weights[name] - w).ravel() for name, w in each.start.items()])
    assert np.linalg.norm(moved) == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_batches_stay_in_step_past_a_block(device):
    """With almost no learning, each step's loss identifies its batch."""
    lessons = [lesson(GROUPS["small"][1], steps=210, batch=4, learning_rate=1e-9)]
    expected = train_with(lessons, Engine("reference", "cpu"))[0][1]
    for engine in (Engine("cpu", "cpu"), Engine("stacked", device)):
        np.testing.assert_allclose(train_with(lessons, engine)[0][1], expected, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_a_wrecked_model_does_not_touch_its_neighbour(device):
    first, second, wreck = (
        lesson(GROUPS["large"][1], seed, 5, sharpen, batch=16)
        for seed, sharpen in enumerate([1, 1, np.nan])
    )
    (calm, _), _ = train_with([first, second], Engine("stacked", device))
    (beside, _), (wrecked, _) = train_with([first, wreck], Engine("stacked", device))
    assert np.isnan(wrecked["token"]).all()
    assert all(np.array_equal(calm[name], beside[name]) for name in calm)


@pytest.mark.cuda
def test_the_reference_repeats_exactly_on_a_gpu():
    for name in ("small", "large", "ColumnRelative"):
        first, second = train_with(
            [lesson(GROUPS[name][1], steps=100)] * 2, Engine("reference", "cuda")
        )
        assert all(np.array_equal(first[0][w], second[0][w]) for w in first[0])


def test_a_fall_back_is_told_once_with_its_reason(capsys, monkeypatch):
    notify_once.cache_clear()
    for config in (ModelConfig(positions=Everything()), *[ModelConfig(width=12)] * 2):
        sg.train(Recipe(config, (Phase(1, MIXED),)), device="cpu")
    (said,) = capsys.readouterr().err.splitlines()
    assert "reference trainer" in said and "4 heads in width 12" in said


def test_a_schemes_run_from_the_reference_is_still_found(tmp_path, monkeypatch):
    """Release 0.1 sent these to the reference trainer, even when asked for the kernel."""
    study = sg.Study("old", {"a": GROUPS["RoPE"][1]}, [0], [sg.Suite("layout")])
    with monkeypatch.context() as first_release:
        first_release.setattr(sg, "__version__", "0.1.0")
        old = sg.run(study, store=tmp_path, backend="reference", device="cpu", workers=1)
    monkeypatch.setattr("stagedgpt.runs.execute.train_with", None)
    for backend in ("auto", "reference"):
        assert sg.load(study, store=tmp_path, backend=backend).frame.equals(old.frame)
        assert sg.run(study, store=tmp_path, backend=backend, workers=1).frame.equals(old.frame)


AFTER_EMPTYING_THE_CACHE = """
from pathlib import Path
import stagedgpt as sg
from stagedgpt.backends.cpu import _steps
from stagedgpt.stages import bridge

index = Path(_steps()._cache._cache_file._index_path)
index.parent.mkdir(parents=True, exist_ok=True)
index.write_bytes(b"")
model = sg.train(bridge.STUDY.recipes["ctrl3"].scaled(0.002), device="cpu")
print(model.weights()["token"].tobytes().hex())
"""


@pytest.mark.slow
def test_an_emptied_cache_is_made_again_and_gives_the_same_bits_without_avx512(tmp_path):
    """Two checks in one test, since each needs the kernel compiled from nothing."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    if platform.machine() == "x86_64":
        env |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    said = subprocess.check_output([sys.executable, "-c", AFTER_EMPTYING_THE_CACHE], env=env)
    (index,) = tmp_path.rglob("*.nbi")
    assert index.stat().st_size
    model = sg.train(bridge.STUDY.recipes["ctrl3"].scaled(0.002), device="cpu")
    assert said.decode().strip() == model.weights()["token"].tobytes().hex()
