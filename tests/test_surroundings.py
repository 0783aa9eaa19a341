"""Nothing around a run spoils it: torch's settings or a damaged model file."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import safetensors.numpy
import torch
from safetensors import safe_open

import stagedgpt as sg
from stagedgpt.data import MIXED
from stagedgpt.stages import carry

RECIPE = sg.Recipe(sg.ModelConfig(), (sg.Phase(3, MIXED),))
KINDS = torch.backends
LEVELS = (KINDS, KINDS.cudnn, KINDS.cuda.matmul, KINDS.mkldnn.matmul)


@contextmanager
def setting(change, to, back):
    change(to)
    try:
        yield
    finally:
        change(back)
        for level in LEVELS:
            level.fp32_precision = "none"


def precision(level, value):
    return setting(lambda to: setattr(level, "fp32_precision", to), value, "none")


STATES = {
    "tf32": lambda: precision(KINDS.cuda.matmul, "tf32"),
    "bf16": lambda: precision(KINDS.mkldnn.matmul, "bf16"),
    "everywhere": lambda: precision(KINDS, "tf32"),
    "medium": lambda: setting(torch.set_float32_matmul_precision, "medium", "highest"),
    "float64": lambda: setting(torch.set_default_dtype, torch.float64, torch.float32),
    "meta": lambda: torch.device("meta"),
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu"),
}


def state():
    with ExitStack() as undo:  # a level at "none" reads as the one above, so clear from the top
        raw = []
        for level in LEVELS:
            raw.append(level.fp32_precision)
            undo.callback(setattr, level, "fp32_precision", raw[-1])
            level.fp32_precision = "none"
        raw.append(torch.get_float32_matmul_precision())
    modes = (
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu"),
    )
    return (
        raw,
        modes,
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.get_num_threads(),
    )


@pytest.mark.parametrize("backend", ["cpu", "reference", "stacked"])
@pytest.mark.parametrize("name", STATES)
def test_training_sets_the_state_that_it_needs_and_restores_the_callers(name, backend):
    expected = sg.train(RECIPE, device="cpu", backend=backend)
    with STATES[name]():
        before = state()
        model = sg.train(RECIPE, device="cpu", backend=backend)
        assert state() == before
    assert all(map(torch.equal, model.parameters(), expected.parameters()))


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float64])
def test_a_model_of_any_precision_is_saved(kind, tmp_path):
    model = sg.load(carry.STUDY).model("base").to(kind)
    sg.save_model(model, tmp_path / "model")
    assert torch.equal(sg.load_model(tmp_path / "model").w["token"], model.w["token"].float())


def test_a_damaged_model_file_is_refused(tmp_path):
    path = tmp_path / "model"
    sg.save_model(sg.load(carry.STUDY).model("base"), path)
    path.write_bytes(path.read_bytes()[:-2000] + bytes(2000))
    with pytest.raises(sg.InputError, match="do not match its checksum"):
        sg.load_model(path)

    old = Path(__file__).parent / "stores/format1/model.safetensors"
    weights = safetensors.numpy.load_file(old)
    weights["token"] = weights["token"] * float("nan")
    with safe_open(old, "np") as opened:
        safetensors.numpy.save_file(weights, path, opened.metadata())
    with pytest.raises(sg.InputError, match="a weight is not finite"):
        sg.load_model(path)
