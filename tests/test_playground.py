"""The playground in a real browser, held against Python."""

import re
from collections import Counter
from functools import partial

import numpy as np
import pytest
from browser import SITE
from playground import models

import stagedgpt as sg
from stagedgpt import tasks
from stagedgpt.data import joined, ladder, written
from stagedgpt.model import activations
from stagedgpt.shapes import equals_index
from stagedgpt.stages.mistakes import STAGE_NAMES, mistake_names

pytestmark = pytest.mark.site
PAGE = "guides/playground.html"
STEPS = "steps => ({logits: steps.map(s => s.logits), attention: steps.at(-1).attention})"
NAMES = """([stage, when, sums]) => {
  const ask = ({a, b}) => Gpt.written(Gpt.answer(PUBLISHED.stages[stage][when], a, b));
  return sums.map(([a, b]) => Sums.mistake({a, b}, ask));
}"""


@pytest.fixture(scope="module")
def published():
    return models()


def visit(page, query=""):
    page.goto(PAGE + query)
    page.wait_for_selector("#stage-tabs button")


def text_of(page, selector):
    return ["".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def answered(model, sums):
    """Python's activations when the model is fed its own answer, as the page feeds it."""
    (said,) = sg.predict(model, sums)
    own = model.w["token"].new_tensor([int(digit) for digit in said]).long()
    forward = model.forward

    def fed(tokens, *rest):
        tokens[0, -len(own) :] = own
        return forward(tokens, *rest)

    model.forward = fed
    seen = activations(model, sums)
    del model.forward
    return seen


def assert_close(theirs, ours):
    np.testing.assert_allclose(theirs, ours.numpy(), atol=1e-4 * float(ours.abs().max()))


def test_every_stage_model_has_pythons_logits(page, published):
    visit(page)
    every = {
        f"{part}[{i}].{when}": each[when]
        for part in ("stages", "timeline")
        for i, each in enumerate(published[part])
        for when in ("before", "after")
    }
    for where, model in every.items():
        for sums in (suite.problems(0)[0] for suite in map(sg.Suite, ("in_support", "thousands"))):
            (a,), (b,), seen = written(sums.a), written(sums.b), answered(model, sums)
            theirs = page.evaluate(f"({STEPS})(Gpt.answer(PUBLISHED.{where}, '{a}', '{b}'))")
            assert_close(theirs["logits"], seen["logits"][0, equals_index(sums.width) : -1])
            last = seen[f"attention{model.config.layers - 1}"][0, :, -2, :-1]
            np.testing.assert_allclose(theirs["attention"][-4:], last, atol=2e-3)


LEARNED = """([i, operands]) => {
  const task = PUBLISHED.tasks[i], read = Pointers.reader(task);
  const writing = Pointers.write(task, operands, 2000);
  let step;
  do step = writing.next(); while (!step.done);
  const {fields} = step.value, logits = [];
  for (let here = operands.length; here < fields.length; here++)
    for (let at = 0; at <= fields[here].text.length; at++)
      logits.push(read(Pointers.windowAt(task, fields, here, at)).logits);
  const said = fields.slice(operands.length).map(f => f.opener + f.text).join('').slice(1);
  return {said, logits, truth: Sums.answerText(task, operands)};
}"""
MAKE = {
    "addition": partial(tasks.addition, answer="reversed"),
    "subtraction": partial(tasks.subtraction, answer="reversed", padded=True, any_order=True),
    "three_operands": partial(tasks.addition, answer="reversed", operands=3),
    "multiplication": tasks.multiplication,
}


def test_every_learned_model_has_pythons_answer_logits_and_truth(page, published):
    visit(page)
    for i, task in enumerate(published["tasks"]):
        model, make = task["model"], MAKE[task["key"]]
        examples = make(9, size=4) + make(1, size=4)
        said = sg.predict(model, examples)
        for prompt, truth, answer in zip(examples.prompts, examples.answers, said, strict=True):
            theirs = page.evaluate(LEARNED, [i, prompt[:-1].split(task["symbol"])])
            assert (theirs["said"], theirs["truth"]) == (answer, truth)
            ours = activations(model, [prompt + answer])["logits"][0, len(prompt) :]
            assert_close(theirs["logits"], ours)


def test_a_mistake_has_the_name_that_python_gives_it(page, published):
    visit(page)
    coincidences = sg.Problems.from_pairs([(801, 138), (150, 60), (100, 0), (0, 0)], width=3)
    sums = joined(coincidences, *(suite.problems(seed=7)[:30] for suite in ladder()[1:]))
    pairs = [*map(list, zip(written(sums.a), written(sums.b), strict=True))]
    named = Counter()
    for i, stage in enumerate(published["stages"]):
        for when in ("before", "after"):
            names = mistake_names(stage[when], sums)
            assert page.evaluate(NAMES, [i, when, pairs]) == names
            assert names[0] != "layout"
            named.update(names)
    assert set(named) == {*STAGE_NAMES, None}


def test_its_own_files_are_under_a_megabyte():
    own = [*SITE.glob("playground/*"), SITE / PAGE]
    assert SITE / "playground/models.js" in own
    assert sum(path.stat().st_size for path in own) < 10**6


def test_by_keyboard_each_suggested_sum_shows_its_stage_and_its_repair(page, published):
    visit(page)
    page.locator("#stage-tabs button").first.focus()
    for i, stage in enumerate(published["stages"]):
        page.keyboard.press("Enter")
        twin, before, after = page.locator("#cards .outcome").all_inner_texts()
        assert (twin, after) == ("Right.", "Right.") and f"{stage['name'][3:]}:" in before
        assert f"Seed {stage['seed']}, " in page.inner_text("#scores")
        assert f"{stage['scores'][1]:.0%} after" in page.inner_text("#scores")
        assert page.url.endswith(f"?sum={stage['sum']}&stage={i + 1}#type-a-sum")
        page.keyboard.press("Tab")
    assert page.locator("#cards p").evaluate_all(
        "ps => ps.every(p => p.scrollWidth <= p.clientWidth)"
    )
    page.reload()
    assert "Tens residual:" in page.inner_text("#cards")


def test_the_chart_is_highest_at_the_digit_written(page):
    """Stage 1's model would rather end the answer there."""
    visit(page)
    assert text_of(page, "#inside .bars .mistaken") == [">99%0"]
    assert "would have ended the answer" in page.inner_text("#inside")


def test_stage_one_says_how_little_it_knows_and_when_a_mistake_is_no_stages(page, published):
    visit(page, "?sum=2+2")
    stage = published["stages"][0]
    (said,) = sg.predict(stage["before"], sg.Problems.from_pairs([(2, 2)], width=2))
    scores = sg.published("layout").by_seed("in_support_2digit").loc[stage["seed"]]
    figures = [f"{scores[family]:.1%}" for family in ("absolute", "mixed_layout_absolute")]
    assert re.findall(r"[\d.]+%", page.inner_text("#fit")) == figures
    assert f"2+2 is {int(said)}." in page.inner_text("#fit")
    assert "fits none of the four stages" in page.locator("#cards .outcome").nth(1).inner_text()

    page.set_viewport_size({"width": 390, "height": 800})
    twin, typed, repaired = (card.bounding_box()["y"] for card in page.locator("#cards > *").all())
    assert typed < repaired < twin


@pytest.mark.parametrize(
    ("typed", "fault"),
    [
        ("12", "one + between"),
        ("1+2+3", "one + between"),
        ("12+", "missing"),
        ("1234+5", "up to 3 digits"),
        ("-1+2", "“-”"),
        ("<img src=x>+1", "“<”"),
    ],
)
def test_a_bad_sum_is_explained_and_stays_text(page, typed, fault):
    visit(page, f"?sum={typed}&flag={typed}&stage=9&step=x&task=none")
    for box in ("#sum", "#flag"):
        assert fault in page.inner_text(f"{box}-fault") and page.input_value(box) == typed
    assert not page.locator("main img, #cards .board, #training .board").count()


def test_links_and_back_keep_each_answer_beside_its_own_problem(page):
    visit(page)
    page.fill("#long-a", "999")
    page.fill("#long-b", "2")
    page.fill("#sum", "289+173")
    page.evaluate("window.notReloaded = true")
    assert not page.locator(".play [class*='column-']").count(), "Quarto hides the TOC beside it"
    page.locator("#TOC a").last.click()
    page.wait_for_url("**#right-at-every-length")
    assert page.evaluate("window.notReloaded") and page.input_value("#sum") == "289+173"

    page.fill("#sum", "11+22")
    page.fill("#long-b", "5")
    page.goto("playground/playground.css")
    for typed, truth, answer in [("11+22", "033", "1004"), ("289+173", "0462", "1001")]:
        page.go_back()
        page.wait_for_selector(f"#long-answer:has-text('{answer}')")
        assert page.input_value("#sum") == typed
        assert text_of(page, "#cards .truth")[-1] == f"true{truth}"
        assert int(page.input_value("#long-b")) + 999 == int(answer)


def test_training_plays_any_sum_and_ends_on_stage_twos_models(page):
    visit(page, "?stage=2&sum=679+149&flag=679+149&step=1000")
    assert "step 1,000" in page.inner_text("#training")
    page.click("#play-training")
    page.wait_for_selector("#training :text('step 4,000')")
    assert page.inner_text("#play-training") == "Play"
    assert text_of(page, "#training .said") == text_of(page, "#cards .said")[1:]
    assert page.is_hidden("#flag-note")
    page.fill("#flag", "49+7")
    assert text_of(page, "#training .truth") == ["true056"] * 2 and page.is_visible("#flag-note")


def test_it_says_while_the_models_load_and_if_they_fail(browser, address):
    page, waiting = browser.new_page(base_url=address), []
    page.route("**/models.js", lambda route: waiting.append(route))
    with page.expect_request("**/models.js"):
        page.goto(PAGE, wait_until="domcontentloaded")
    assert "Loading" in page.inner_text(".play-status")
    waiting[0].abort()
    page.wait_for_selector(".play-status:has-text('could not be loaded')")
    page.close()


def finished(page):
    page.wait_for_selector("#long-result[aria-busy=false]")
    return int(page.inner_text("#long-answer"))


def test_the_finale_keeps_the_text_as_typed_and_its_link_opens_there(page):
    visit(page)
    assert finished(page) == 4759 + 86
    page.fill("#long-a", "12,345")
    page.fill("#long-b", "0067")
    for name, answer in [("Multiplication", 12345 * 67), ("Subtraction", 12345 - 67)]:
        page.click(f"#task-tabs :text-is('{name}')")
        assert finished(page) == answer
    link = page.url
    for shared in (link, link.partition("#")[0]):
        page.goto("playground/playground.css")
        page.goto(shared)
        assert finished(page) == 12345 - 67
        assert [page.input_value(box) for box in ("#long-a", "#long-b")] == ["12,345", "0067"]
        page.wait_for_function("document.getElementById('long-a').getBoundingClientRect().y < 600")


def test_the_pointers_move_step_by_step(page):
    visit(page, "?task=addition&a=4759&b=86")
    finished(page)
    places = "frames => frames.map(frame => frame.style.getPropertyValue('--across'))"
    before = page.locator("#tape .pointer:visible").evaluate_all(places)
    assert text_of(page, "#tape .seen") == ["9", "5", "6", "8", "5"]  # each row from its ones
    page.click("#step-long")
    assert page.inner_text("#progress") == "Step 3 of 5"
    assert text_of(page, "#tape .seen") == ["5", "7", "8", "4"]
    assert page.locator("#tape .pointer:visible").evaluate_all(places) != before
    page.select_option("#speed", "30")
    page.click("#play-long")
    page.wait_for_selector("#narration:has-text('ends the answer')")
    assert page.inner_text("#play-long") == "Play"


def test_the_long_problems_on_a_phone(page, published):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page)
    a, b = 7**1183, 3**2095
    page.fill("#long-a", f"{a:,}")
    page.fill("#long-b", f"{b}\n")
    assert len(str(a)) == 1000 and finished(page) == a + b
    page.fill("#long-b", "1" * 1001)
    assert "up to 1,000 digits" in page.inner_text("#long-fault") and page.is_hidden("#long-answer")
    for task in published["tasks"]:
        page.click(f"#task-tabs :text-is('{task['name']}')")
        for button in ("#random", "#chain"):
            page.click(button)
            a, b, *c = (int(box.input_value()) for box in page.locator("textarea:visible").all())
            right = finished(page) == {"+": a + b + sum(c), "-": a - b, "*": a * b}[task["symbol"]]
            assert page.inner_text("#long-score").startswith("Its answer is right") == right
            assert right or not task["about"].startswith("Proved")
            page.locator("#column").evaluate("s => { s.value = s.max / 2; s.oninput() }")
            assert page.locator("#tape .new").count() <= 1 <= page.locator("#tape .seen").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 391
