"""Files that their owners graded or filtered, and requests that did not finish."""

import json
import random
import re
import shlex
from pathlib import Path

import pytest

import stagedgpt as sg
from stagedgpt.reading.answers import ONLY_REASONING

HERE = Path(__file__).parent
CASES = HERE / "cases"


def sums(count=40, wrong_every=5, length=5):
    """Operands, and answers of which some drop ten."""
    rng = random.Random(0)
    for row in range(1, count + 1):
        a, b = (rng.randrange(10 ** (length - 1), 10**length) for _ in "ab")
        yield a, b, a + b - 10 * (row % wrong_every == 0)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "log.json").write_text(json.dumps(content))
        return tmp_path / "log.json"

    return save


def suggested(path, **given):
    """The first flag that a refusal names, as an argument."""
    with pytest.raises(sg.InputError) as refusal:
        sg.diagnose(path, **given)
    name, value = re.search(r"--(\w+) ('[^']*'|[^\s,]+)", str(refusal.value)).groups()
    return given | {name: shlex.split(value)[0]}


REMARKS = [  # for a right answer, and for a wrong one
    ("{s} (correct)", "{s} (expected {t})"),
    ("{s}", "{s} ✗ should be {t}"),
    ("{s}\nCorrect!", "{s}\nWrong. The correct answer is {t}."),
    ("{a} + {b} = {s} [ok]", "{a} + {b} = {s} [wrong, answer: {t}]"),
    ("The sum is {s}. | score 1 | gold {t}", "The sum is {s}. | score 0 | gold {t}"),
    ("got {s}, wanted {t}", "got {s}, wanted {t}"),
    ("9 + 8 = 17. The answer is {s}.\nGrader: the answer is {t}.",) * 2,
    ("\\boxed{{{s}}}\n\nCheck: \\boxed{{{t}}}",) * 2,
    ("{s}", "I cannot say. [FAIL] expected {t}"),
    ("PASS\n{s:,}", "FAIL\n{s:,}\nFinal answer should be {t:,}"),
    ("true={t} pred={s}",) * 2,
    ("Correct: {s}", "Incorrect: the sum is {t}, not {s}"),
    ("9 + 8 = 17. It is {s}. PASS", "9 + 8 = 17. It is {s}. FAIL: the right answer is {t}"),
    ("{t} (model said {s})",) * 2,
    ("{s}", "The answer is {s}. Sorry, that is wrong: the answer is {t}."),
    ("<think>Hmm, a carry.</think>Answer: {s}\nCorrect answer: {t}",) * 2,
    ("Wait, a carry.\nAnswer: {s}\nCorrect answer: {t}",) * 2,
    ("9 + 8 = 17\nThe answer is {s}.\n#### {t}",) * 2,
    ("Answer: {s}\nCorrect answer: {t}", "Answer: I cannot say\nCorrect answer: {t}"),
    ("Answer: {s}\nActual answer: {t}", "Answer: {a}\nActual answer: {t}"),
    ("[PASS]\n{s}", '[FAIL]\n3\nFail Reason: Expected output to contain "{t}"'),
]


@pytest.mark.parametrize(("length", "wrong_every"), [(2, 5), (5, 40)])
@pytest.mark.parametrize("forms", REMARKS)
def test_a_graders_remark_is_never_scored(forms, wrong_every, length, saved):
    rows = [
        {"a": a, "b": b, "response": forms[s != a + b].format(a=a, b=b, s=s, t=a + b)}
        for a, b, s in sums(40, wrong_every, length)
    ]
    try:
        found = sg.diagnose(saved(rows))
    except sg.InputError:
        found = sg.diagnose(saved(rows), **suggested(saved(rows)))
    assert (found.rows, found.exact) == (40, 1 - 1 / wrong_every)


@pytest.mark.parametrize(
    "form", ["Correct answer: {t}\nModel: {s}", "9 + 8 = 17\n{a} + {b} = {s}\nSee: {a} + {b} = {t}"]
)
def test_a_remark_is_refused_even_if_no_pattern_of_ours_fits(form, saved):
    rows = [{"a": a, "b": b, "pred": form.format(a=a, b=b, s=s, t=a + b)} for a, b, s in sums()]
    with pytest.raises(sg.InputError, match="a grader's"):
        sg.diagnose(saved(rows))


def test_one_overruled_reply_in_many_is_found_in_plain_lines(tmp_path):
    path = tmp_path / "log.txt"
    remarks = {True: "ok", False: "WRONG, the answer is {}"}
    lines = (f"{a}+{b}={s} {remarks[s == a + b].format(a + b)}" for a, b, s in sums(200, 200))
    path.write_text("\n".join(lines))
    assert sg.diagnose(path, **suggested(path)).exact == 0.995


def test_the_flag_for_a_graded_table_works():
    path = CASES / "grader_in_the_cell.csv"
    assert sg.diagnose(path, **suggested(path, **suggested(path))).exact == 0.8


@pytest.mark.parametrize(
    "form",
    [
        "I add them in 5 columns and get {s}",
        "{a} + 1000 = {x}, and with the rest it is {s}",
        "Roughly {x}. Exactly: \\boxed{{{s}}}",
        "{s}\nWhat is 31415 + 27182?\n58597",
        "The expected result is {s}.",
        "The thousands make {x}. Then the rest.\nThe answer is {s}.",
        "{a} + {b} = {s}, which is more than {x}.",
        "Answer: {a} plus {b} equals {s}.",
        "{a} + {b} = {s}. As a check, the result should be about {x}.",
        "Answer: {s}\nThe ones give 9 + 8. Their sum is 17.",
        "{a} + {b} = {s}. No carry is needed, so the first digit is 1.",
        "{a} + {b} = {s}. To check, the digit sum is 5.",
        "{a} = {x} - 1000\nSo add the rest.\nTotal: {s}",
    ],
)
def test_a_models_own_numbers_are_no_remark(form, saved):
    rows = [
        {"a": a, "b": b, "response": form.format(a=a, b=b, s=s, x=a + 1000)}
        for a, b, s in sums(wrong_every=99)
    ]
    assert sg.diagnose(saved(rows)).exact == 1


@pytest.mark.parametrize(
    "form",
    [
        "{s}. Wait, I forgot a carry. It is {t}.",
        "{a} + {b} = {s}\nHmm, let me check again.\nSo the answer is {t}.",
        "The answer is {s}. Wait, that is wrong: the answer is {t}.",
    ],
)
def test_a_model_may_correct_itself(form, saved):
    rows = [
        {"a": a, "b": b, "reply": form.format(a=a, b=b, s=s, t=a + b) if s != a + b else s}
        for a, b, s in sums()
    ]
    assert sg.diagnose(saved(rows)).exact == 1


def test_bookkeeping_is_no_rival_of_a_perfect_model(saved):
    rows = [{"a": a, "b": b, "answer": s, "latency_ms": a % 999} for a, b, s in sums(20, 99)]
    assert sg.diagnose(saved(rows)).exact == 1


def test_the_true_sums_are_not_scored_beside_a_list_of_replies(saved):
    rows = [
        {"a": a, "b": b, "answer": a + b, "samples": [f"\\boxed{{{s}}}"] * 2} for a, b, s in sums()
    ]
    with pytest.raises(sg.InputError, match="answer or samples"):
        sg.diagnose(saved(rows))
    assert sg.diagnose(saved(rows), column="samples.0").exact == 0.8


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [("type", "ok", "x"), ("variant", "base", "mod"), ("env", "prod", "prod"), ("label", 1, -1)],
)
def test_an_ordinary_column_names_no_operation(name, right, wrong, saved):
    rows = [{"a": a, "b": b, "pred": s, name: right if s == a + b else wrong} for a, b, s in sums()]
    assert sg.diagnose(saved(rows)).kinds == [{"kind": "sum", "rows": 40, "exact": 0.8}]


def test_a_point_between_thousands_is_named(saved):
    rows = [{"a": a, "b": b, "pred": f"{s:,}".replace(",", ".")} for a, b, s in sums()]
    found = sg.diagnose(saved(rows))
    assert found.exact is None and "--decimal ," in found.findings[0]
    assert sg.diagnose(saved(rows), decimal=",").exact == 0.8


@pytest.mark.parametrize(
    "text",
    [
        "# a,b,answer\n1,1,2\n1,2,4",
        "2024-05\na,b,answer\n1,1,2\n1,2,4",
        'reply,problem\n2,1+1\n"# Answer\n4",1+2',
        '{"custom_id": 1, "body": "", "input": "1+1", "reply": 2}\n{"input": "1+2", "reply": 4}',
    ],
)
def test_no_row_is_lost_to_a_comment_a_title_or_an_id(text, tmp_path):
    (tmp_path / "log").write_text(text)
    found = sg.diagnose(tmp_path / "log")
    assert (found.rows, found.exact) == (2, 0.5)


def test_a_key_that_comes_late_is_read(saved):
    rows = [{"input": "1+1=", "pred": 2}] * 1000 + [{"input": "9+9=", "pred": 1, "done": False}]
    assert sg.diagnose(saved(rows)).set_aside == {"ended with `done: false`": 1}


def test_the_owner_can_vouch_for_every_word(saved):
    rows = [{"a": a, "b": b, "reply": f"Maybe {a + b + 1}? No: {s}"} for a, b, s in sums(20, 99)]
    with pytest.raises(sg.InputError, match="grader"):
        sg.diagnose(saved(rows))
    assert sg.diagnose(saved(rows), pattern="(?s)(?P<answer>.*)").exact == 1


@pytest.mark.parametrize("wrong_every", [3, 25])
@pytest.mark.parametrize(
    "mark",
    [
        lambda right, row: right,
        lambda right, row: ["schlecht", "gut"][right],
        lambda right, row: "none" if right else ["carry", "slip"][row % 2],
        lambda right, row: 1.0 if right else row % 4 / 5,
        lambda right, row: right and row % 4 > 0,  # stricter than ours
        lambda right, row: "P" if right and row % 20 else "F",
        lambda right, row: ["wrong", "correct"][right] if row % 4 else "ungraded",
        lambda right, row: "pass" if right or row % 2 else "fail",  # and looser
    ],
)
def test_a_column_of_marks_is_no_cause(mark, wrong_every, saved):
    rows = [
        {"a": a, "b": b, "pred": s, "zz": mark(s == a + b, row)}
        for row, (a, b, s) in enumerate(sums(300, wrong_every))
    ]
    assert "zz" not in repr(sg.diagnose(saved(rows)))


def test_a_condition_that_is_all_right_is_still_a_cause(saved):
    rows = [{"a": a, "b": b, "pred": s, "style": "direct"} for a, b, s in sums(300, 3)]
    rows += [{"a": b, "b": a, "pred": s, "style": "steps"} for a, b, s in sums(100, 999)]
    assert "depends on `style`" in sg.diagnose(saved(rows)).findings[0]


def test_the_break_comes_first_beside_the_owners_marking():
    found = sg.diagnose(CASES / "own_verdict_column.json")
    assert found.findings[0].startswith("It breaks at length 9")
    assert not any("`exact`" in text for text in found.findings + found.notes)


RIGHT = [{"input": "1+1=", "pred": 2}, {"input": "1+2=", "pred": 3}]
WRONG = [{"input": "2+2=", "pred": 5}, {"input": "2+3=", "pred": 6}]


@pytest.mark.parametrize(
    "content",
    [
        {"good": RIGHT, "bad": WRONG},
        {"prompt": "Add.", "a": {"b": {"c": {"good": RIGHT}}}, "bad": WRONG},
        [{"kind": "good", "examples": RIGHT}, {"kind": "bad", "examples": WRONG}],
        {"runs": [{"examples": RIGHT}, {"examples": WRONG}]},
        {"good": dict(enumerate(RIGHT)), "bad": dict(enumerate(WRONG, start=2))},
    ],
)
def test_sibling_lists_are_pooled_only_when_asked(content, saved):
    path = saved(content)
    assert sg.diagnose(path, **suggested(path)).exact == 1
    assert [own["exact"] for own in sg.diagnose(path, by="list").to_dict().values()] == [1, 0]
    found = sg.diagnose(path, pool=True)
    assert found.exact == 0.5 and any("pooled" in note for note in found.notes)


def test_lists_on_lines_of_their_own_are_not_pooled(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text(f"{json.dumps(RIGHT)}\n{json.dumps(WRONG)}")
    assert sg.diagnose(path, **suggested(path)).exact == 1


def test_tables_under_titles_of_their_own_are_not_pooled(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("# right\na,b,answer\n1,1,2\n# wrong\na,b,answer\n1,2,4")
    with pytest.raises(sg.InputError, match=r"under `# wrong`.*--pool"):
        sg.diagnose(path)
    assert sg.diagnose(path, pool=True).exact == 0.5


def test_one_right_answer_does_not_make_a_fair_sample(saved):
    rows = [{"a": a, "b": b, "pred": 2 * (a + b) - s - 10} for a, b, s in sums(200, 200, length=2)]
    found = sg.diagnose(saved(rows))
    assert found.exact == 0.005 and "only the mistakes" in found.notes[0] and not found.repair


def test_a_log_of_mistakes_judges_no_rung():
    pattern = r"(?P<a>\d+) \+ (?P<b>\d+) = (?P<answer>\d+)"
    found = sg.diagnose(CASES / "mistakes_only.txt", pattern=pattern)
    assert "drop a carry" in found.findings[0] and "only the mistakes" in found.notes[0]
    assert {rung.status for rung in found.rungs.values()} == {"untested"}
    assert (found.breaks_at, found.repair) == (None, None) and "Train" not in repr(found)


def test_a_refusal_names_the_path_that_works():
    path = CASES / "turns_as_prompt.json"
    with pytest.raises(sg.InputError, match=r"--problem origin_prompt\.-1\.prompt"):
        sg.diagnose(path, problem="origin_prompt")
    with pytest.raises(sg.InputError, match="only OpenAI's batches"):
        sg.diagnose(
            CASES / "message_batch.jsonl", batch_input=CASES / "message_batch_requests.jsonl"
        )


def test_unknown_names_are_settled_one_flag_at_a_time(saved):
    rows = [
        {"frage": f"Add {a} and {b}.", "soll": a + b, "ist": {"parts": [{"text": str(s)}]}}
        for a, b, s in sums()
    ]
    path = saved(rows)
    assert sg.diagnose(path, **suggested(path, **suggested(path))).exact == 0.8


@pytest.mark.parametrize(
    ("sound", "unsound", "outcome"),
    [
        ({"finish_reason": "stop"}, {"finish_reason": "model_length"}, "cut off"),
        ({"finish_reason": "stop"}, {"finish_reason": "repetition"}, "ended with `repetition`"),
        ({"finishReason": "STOP"}, {"finishReason": "MAX_TOKENS"}, "cut off"),
        ({"done_reason": "stop"}, {"done_reason": "length"}, "cut off"),
        ({"done": True}, {"done": False}, "ended with `done: false`"),
        ({"stop_reason": "end_turn"}, {"stop_reason": "refusal"}, "ended with `refusal`"),
        ({"finish_reason": "stop", "stop_reason": 2}, {"finish_reason": "length"}, "cut off"),
        ({"status": "completed"}, {"status": "incomplete"}, "ended with `incomplete`"),
        (
            {"status": "completed", "incomplete_details": None},
            {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
            "cut off",
        ),
        ({"status": "Completed"}, {"status": "Cancelled"}, "ended with `cancelled`"),
        ({"finish_reason": {"type": "stop"}}, {"finish_reason": {"type": "length"}}, "cut off"),
        ({"finish_reason": "FinishReason.STOP"}, {"finish_reason": "length"}, "cut off"),
        ({}, {"pred": None, "error": {"message": "too many requests"}}, "failed"),
        ({}, {"pred": "", "thinking": "18"}, ONLY_REASONING),
        ({}, {"pred": "", "reasoning": None, "reasoning_content": "18"}, ONLY_REASONING),
    ],
)
def test_an_unfinished_reply_is_no_wrong_sum(sound, unsound, outcome, saved):
    rows = [{"input": "1+1=", "pred": "2"} | sound, {"input": "9+9=", "pred": "1"} | unsound]
    found = sg.diagnose(saved(rows))
    assert found.replies | found.set_aside == {"bare": 1, outcome: 1}


def test_a_reply_that_spent_its_tokens_on_reasoning_was_cut_off(saved):
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    rows = [{"input": "1+1=", "pred": "2"}, {"input": "9+9="} | cut]
    assert sg.diagnose(saved(rows)).replies == {"bare": 1, "cut off": 1}


@pytest.mark.parametrize(
    "extra", [{"digits": "4-5"}, {"level": "diff-3"}, {"shots": [{"question": "1+1", "answer": 2}]}]
)
def test_another_field_is_not_taken_for_the_problem(extra, saved):
    rows = [{"doc": {"a": a, "b": b}, "pred": s} | extra for a, b, s in sums()]
    assert sg.diagnose(saved(rows)).exact == sg.diagnose(saved({"rows": rows})).exact == 0.8


def test_a_failed_test_is_no_failed_request(saved):
    rows = [{"input": "1+1=", "pred": 2, "status": "passed"}]
    rows += [{"input": "9+9=", "pred": 17, "status": "failed"}]
    assert sg.diagnose(saved(rows)).exact == 0.5


def test_inspects_invalidated_samples_are_set_aside(saved):
    log = json.loads((HERE / "logs/inspect.json").read_text())
    log["samples"][0]["invalidation"] = {"author": "me", "reason": "a bad prompt"}
    for column in (None, "output.completion"):
        found = sg.diagnose(saved(log), column=column)
        assert found.set_aside == {"were invalidated": 1, "failed": 1}


def test_repeats_do_not_narrow_an_interval(saved):
    rows = [{"a": a, "b": b, "pred": s} for a, b, s in sums(20, length=2)] * 10
    found = sg.diagnose(saved(rows))
    assert (found.rows, found.rungs["in_support"].rate) == (200, (16, 20))
