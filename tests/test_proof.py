"""The proof lists every window, can fail, refuses what it cannot cover, agrees with long sums."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import stagedgpt as sg
from stagedgpt.beyond import alignment, crossing, window
from stagedgpt.beyond.cases import witnesses
from stagedgpt.beyond.proof import proof_probe
from stagedgpt.data import all_sums
from stagedgpt.model import GPT, initial_weights
from stagedgpt.parts.pointers import Pointers
from stagedgpt.parts.probes import Trained
from stagedgpt.parts.schemes import ALiBi, ColumnRelative, Window

PADDED = sg.Layout(reversed_answer=True)
UNPADDED = sg.Layout(reversed_answer=True, padded=False)


@pytest.fixture(scope="module")
def model():
    model = sg.load_model(Path(__file__).parent / "stores/format1/model.safetensors")
    assert sg.prove(model).holds and model.w["token"].dtype == torch.float32
    return model


def wrong(model, problems):
    lines = problems.lines(sg.Layout(padded=model.config.layout.padded))
    return np.array(sg.predict(model, problems, "free")) != [line.split("=")[1] for line in lines]


def with_scheme(model, scheme, digits=12):
    return GPT(replace(model.config, positions=scheme, context=3 * digits + 4), model.weights())


def cases_in(problems, layout, depth=1):
    """The (window, next token) of each step of each problem, worked out on its text."""
    for line in problems.lines(layout):
        prompt, answer = line.split("=")
        a, b = (dict(enumerate(x[::-1])) for x in prompt.split(problems.operation.symbol))
        tokens = f"={answer}."
        yield [
            ((tokens[k], *(x.get(k - d) for x in (a, b) for d in range(depth + 1))), tokens[k + 1])
            for k in range(len(answer) + 1)
        ]


def listed(operation, layout, depth=1):
    """Each case that the proof checks, with the width of its witness."""
    found = []
    for problems, steps in witnesses(operation, layout, depth):
        cases = list(cases_in(problems, layout, depth))
        found += [(cases[row][step], problems.width) for row, step in np.argwhere(steps)]
    assert len(dict(found)) == len(found)
    return dict(found)


def random_rule(seed, base):
    """A rule with any carries. With an even seed, each digit shows the carry that came in."""
    rng = np.random.RandomState(seed)
    digit, carry = rng.randint(base, size=(2, base, base, base))
    if seed % 2 == 0:
        digit = rng.rand(base, base, base).argsort(axis=2)
    return sg.Operation.from_rule("#", lambda *case: (digit[case], carry[case]), base)


def late_carry(a, b, carry):
    """Counts columns, so that its carry of 2 first enters the third."""
    return (a + b + carry) % 3, min(carry + 1, 2)


SMALL_BASES = [
    *(make(base) for make in (sg.Operation.addition, sg.Operation.subtraction) for base in (2, 3)),
    *(random_rule(seed, base) for seed in range(3) for base in (2, 3)),
    sg.Operation.from_rule("#", late_carry, 3),
    sg.Operation.from_rule("#", lambda a, b, carry: divmod(a + 2 * b + carry, 3)[::-1], 3),
]


@pytest.mark.parametrize("layout", [PADDED, UNPADDED], ids=["padded", "unpadded"])
@pytest.mark.parametrize("operation", SMALL_BASES, ids=str)
def test_the_list_is_just_the_windows_of_all_short_problems(operation, layout):
    longest = {2: 6, 3: 4}[operation.base]
    for depth in (1, 2) if operation.base == 2 else (1,):
        shortest = {}
        for width in range(1, longest + 1):
            for cases in cases_in(all_sums(width, operation), layout, depth):
                shortest.update((case, shortest.get(case, width)) for case in cases)
        if len(dict(shortest.keys())) < len(shortest):  # one window wants two tokens
            with pytest.raises(sg.InputError, match="no model with this window can exist"):
                witnesses(operation, layout, depth)
        else:
            found = listed(operation, layout, depth)
            assert {case: width for case, width in found.items() if width <= longest} == shortest


TWICE_B = sg.Operation.from_rule("#", lambda a, b, carry: divmod(a + 2 * b + carry, 10)[::-1])


@pytest.mark.parametrize(
    ("operation", "layout"),
    [
        (sg.Operation.addition(), PADDED),
        (sg.Operation.addition(), UNPADDED),
        (sg.Operation.subtraction(), PADDED),
        (TWICE_B, UNPADDED),
    ],
)
def test_every_window_of_long_decimal_problems_is_listed(operation, layout):
    rng = np.random.RandomState(0)
    digits = rng.choice([*range(10), 0, 0, 0, 9, 9], (2, 1500, 40))
    digits[np.arange(40) >= rng.choice([1, 2, 3, 20, 39, 40], (2, 1500, 1))] = 0
    occurring = set().union(*cases_in(sg.Problems(*digits, operation), layout))
    assert len(occurring) > 4000 and occurring <= set(listed(operation, layout))


def test_an_impossible_task_is_shown_by_two_problems_that_look_alike():
    minus = sg.Operation.subtraction()
    config = replace(alignment.STUDY.recipes["unpadded"].model, operation=minus)
    with pytest.raises(sg.InputError, match=r"in 100-200=1900 it must write 0 .* in 100-100=0 "):
        sg.prove(GPT(config, initial_weights(config, seed=0)))
    one, other = cases_in(sg.Problems.from_pairs([(100, 200), (100, 100)], 3, minus), UNPADDED)
    assert one[1][0] == other[1][0] and one[1][1] != other[1][1]


@pytest.mark.parametrize(
    ("study", "family", "seed"),
    [
        (window.STUDY, "found_window", 0),
        (window.STUDY, "found_window", 19),
        *((alignment.STUDY, family, seed) for seed, family in enumerate(alignment.STUDY.recipes)),
    ],
)
def test_a_published_proof_is_earned_and_survives_nines_and_zeros(study, family, seed):
    results = sg.load(study.name, [seed])
    model = results.model(family, seed)
    proof = sg.prove(model)
    assert proof.margin == pytest.approx(results.table("proof_margin").loc[family].max(), abs=1e-2)
    operation = model.config.operation
    top = operation.base - 1
    digits = np.random.RandomState(seed).choice([0, 0, top, top, top, 1], (2, 20, 150))
    digits[1, :10, 100:] = 0
    digits[:, :, [99, -1]] |= digits[:, :, [99, -2]] > 0  # few shapes, so that decoding is quick
    hard = sg.Problems(*digits, operation) if proof.holds else proof.counterexample
    assert set(wrong(model, hard)) == {not proof.holds}


@pytest.mark.parametrize("noise", [0.02, 1.0, np.nan])
def test_damage_is_refuted_by_shortest_sums(model, noise):
    rng = np.random.RandomState(0)
    weights = {n: w + noise * rng.randn(*w.shape).astype("f4") for n, w in model.weights().items()}
    damaged = GPT(model.config, weights)
    proof = sg.prove(damaged)
    assert not proof and not proof.margin > 0 and wrong(damaged, proof.counterexample).all()
    assert not any(wrong(damaged, all_sums(n)).any() for n in range(1, proof.counterexample.width))


@pytest.mark.parametrize(
    ("family", "change"),
    [("addition", {"layout": UNPADDED}), ("subtraction", {"operation": sg.Operation.addition()})],
)
def test_a_proved_model_is_refuted_on_another_task(family, change):
    proved = sg.load("alignment", [0]).model(family)
    moved = GPT(replace(proved.config, **change), proved.weights())
    proof = sg.prove(moved)
    assert not proof and wrong(moved, proof.counterexample).all()


def test_a_half_trained_model_is_refuted():
    half = sg.train(crossing.STUDY.recipes["column_relative"].scaled(0.05), device="cpu")
    proof = sg.prove(half)
    assert not proof.holds and wrong(half, proof.counterexample).all()


def test_a_margin_near_rounding_proves_nothing(model):
    faint = GPT(model.config, model.weights() | {"unembed": model.weights()["unembed"] * 1e-6})
    proof = sg.prove(faint)
    assert (proof.holds, proof.counterexample, proof.margin > 0) == (False, None, True)


@dataclass(frozen=True)
class Mine(ColumnRelative):
    odd_shape: tuple[int, int] = (0, 0)
    odd_column: int = -5

    def relation(self, query, key):
        usual = super().relation(query, key)
        odd = (query.lengths == self.odd_shape) | (query.predicts == self.odd_column)
        return np.where(odd & (usual == 2), 3, usual)


@dataclass(frozen=True)
class Blinkered(ColumnRelative):
    def window(self, p, index):
        return [index]


@dataclass(frozen=True)
class FromTheLastKey(sg.PositionScheme):
    """Right only if it is shown the whole string."""

    def relation(self, query, key):
        equals = 2 * ((key.index.max() - 3) // 3) + 2
        step = np.where(query.index >= equals, query.index - equals, -2)
        return ColumnRelative().relation(replace(query, predicts=step), key)


def test_the_proof_and_the_decoder_show_a_scheme_the_same_keys(model):
    mine = with_scheme(model, FromTheLastKey())
    proof = sg.prove(mine)
    assert proof and proof.digits == 200 and sg.prove(model).digits is None
    assert repr(proof).startswith("checked to 200 digits") and "proved" not in repr(proof)
    found = proof_probe(Trained(mine, None, 0), sg.Suite("in_support"))
    assert found["checked_to_200_digits"].value == 1 and "proved" not in found
    for width in (2, 12):
        assert not wrong(mine, all_sums(2)[::97].padded(width)).any()


@dataclass(frozen=True)
class Cyclic(sg.PositionScheme):
    """A window at first, which takes in another column from the eighth on."""

    def relation(self, query, key):
        depth = (query.predicts - key.column) % 8
        near = np.isin(key.role, [key.A, key.B]) & (query.predicts > -2) & (depth < 2)
        cases = [key.index == query.index, key.role == key.BOS, near]
        return np.select(cases, [0, 1, 2 + depth], -1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"layers": 2}, "2 layers"),
        ({"layout": sg.Layout()}, "usual order"),
        ({"positions": Cyclic(), "context": 13}, "wider"),
        ({"positions": "absolute"}, "position ids"),
        ({"positions": crossing.STUDY.recipes["rope"].model.positions}, "angles"),
        ({"positions": ColumnRelative(hard=False)}, "soft"),
        ({"positions": ColumnRelative(above=1)}, "wider"),
        ({"positions": ColumnRelative(below=2)}, "wider than we can check"),
        ({"positions": Window((0, 1), answers=True)}, "wider"),
        ({"positions": Window((0, 1, 7))}, "wider"),
        ({"positions": Window((0, 1, -100))}, "wider"),
        ({"positions": Window((0, 1, 100))}, "wider"),
        ({"positions": Pointers(("a.end[step]", "b.end[0]"))}, "wider"),
        ({"positions": Pointers(("a.start[step]",))}, "wider"),
        ({"positions": ALiBi()}, "soft"),
        ({"positions": Mine(odd_shape=(17, 17))}, "at 17 digits"),
        ({"positions": Mine(odd_shape=(2, 6)), "layout": UNPADDED, "context": 25}, "at 6 digits"),
        ({"positions": Mine(odd_column=15)}, "at 16 digits"),
        ({"positions": Blinkered()}, "leaves out a key"),
    ],
)
def test_a_broken_premise_is_refused(model, change, reason):
    config = replace(model.config, **{"context": 64} | change)
    with pytest.raises(sg.InputError, match=reason):
        sg.prove(GPT(config, initial_weights(config, seed=0)))


def test_a_forward_pass_that_may_not_be_ours_is_refused(model, monkeypatch):
    def refused(changed, reason):
        with pytest.raises(sg.InputError, match=reason):
            sg.prove(changed)

    def copy():
        return GPT(model.config, model.weights())

    refused(type("Mine", (GPT,), {})(model.config, model.weights()), "Mine is a subclass")
    for register in (
        model.register_forward_hook,
        model.register_forward_pre_hook,
        torch.nn.modules.module.register_module_forward_hook,
    ):
        with register(lambda *_: None):
            refused(model, "forward hook")
    for name in ("forward", "_attend", "geometry"):
        patched = copy()
        setattr(patched, name, getattr(model, name))
        refused(patched, "replaced")
        with monkeypatch.context() as patch:
            patch.setattr(GPT, name, lambda *_: None)
            refused(model, "replaced")
    reparametrised = copy()
    torch.nn.utils.parametrize.register_parametrization(reparametrised.w, "up0", torch.nn.Tanh())
    refused(reparametrised, "not plain parameters")
