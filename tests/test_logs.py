"""Logs of language models, as tools and people write them.

lm-eval 0.4.13 and Inspect 0.3.298 wrote the files in `logs/`, from scripted replies. Inspect's were
then saved again, by Inspect, with less detail. Those in `cases/` are made up.
"""

import csv
import json
import random
import shlex
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import stagedgpt as sg
from stagedgpt.cli import main

HERE = Path(__file__).parent
CASES = [*csv.DictReader((HERE / "cases/expected.csv").read_text().splitlines())]
SUMS = pd.DataFrame({"problem": ["49+07=", "782+289=", "1+1="], "output": ["56", "1061", "2"]})


@pytest.fixture
def run(capsys):
    """The command's JSON, or its one line of refusal."""

    def diagnose(*arguments):
        status = main(["diagnose", *map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert status == 0 or (status, out, err.count("\n")) == (2, "", 1)
        return err if status else json.loads(out)

    return diagnose


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log"):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("case", [c for c in CASES if c["rows"]], ids=lambda case: case["file"])
def test_a_case_gives_its_figures(case, run):
    found = run(HERE / "cases" / case["file"], *shlex.split(case["flags"]))
    rows = sum(kind["rows"] for kind in found["kinds"])
    exact = sum(kind["rows"] * kind["exact"] for kind in found["kinds"]) / rows
    assert (rows, round(exact, 4)) == (int(case["rows"]), float(case["exact"]))
    sums = [(kind["rows"], kind["exact"]) for kind in found["kinds"] if kind["kind"] == "sum"]
    assert [(found["rows"], found["exact"])] == (sums or [(0, None)])


@pytest.mark.parametrize(
    ("file", "message"),
    {
        "cases/harness_loglikelihood.jsonl": "log probabilities",
        "cases/own_headers.csv": "Sum Text, Actual Total, Model Total",
        "cases/operand_list.jsonl": "raw_response, parsed",
        "cases/no_separators.txt": "--pattern",
        "cases/model_column.csv": "answer or model? Say with --column",
        "logs/harness_loglikelihood.jsonl": "log probabilities",
        "logs/harness_chat_filters.jsonl": "--where filter=strict-match",
        "cases/picked_examples.json": "not chosen examples",
        "cases/joined.csv": "starts another table",
        "cases/operands_by_suffix.csv": "--problem number_a,number_b",
        "cases/message_batch.jsonl": "only OpenAI's batches",
    }.items(),
)
def test_an_unclear_file_is_refused(file, message, run):
    assert message in run(HERE / file)


def test_no_barrier_is_named_from_a_misread_file(run, saved):
    advice = "pass --reversed --reversed-operands."
    for flags in ("", "--reversed", "--reversed-operands"):
        found = run(HERE / "cases/all_three_reversed.txt", *flags.split())
        assert found["first_barrier"] == "undetermined" and found["notes"][0].endswith(advice)
        assert found["exact"] is found["kinds"][0]["exact"] is None
    for reply in ("fifty-six", "run 300000 took 17 ms"):
        found = run(saved([{"a": a, "b": 7, "response": reply} for a in range(20, 60)]))
        assert (found["first_barrier"], found["unread"]) == ("undetermined", [reply])


def test_a_small_rung_can_fail(run, saved):
    text = (HERE / "cases/fails_everything_small.csv").read_text()
    right = "".join(f"{n}+1000=,{n + 1000}\n" for n in range(1000, 1005))
    assert run(saved(text + right))["first_barrier"] == "in_support"


def test_logs_from_the_real_tools(run):
    few_shot = sg.read_answers(HERE / "logs/harness_few_shot.jsonl")
    assert (few_shot.a[0], few_shot.b[0], few_shot.said[0]) == ("964", "494", "1468")
    chat = HERE / "logs/harness_chat_filters.jsonl"
    assert run(chat, "--where", "filter=flexible-extract")["exact"] == 0.8
    assert run(chat, "--where", "filter=strict-match", "--column", "resps")["exact"] == 0.8
    for name in ("inspect.eval", "inspect.json"):
        found = run(HERE / "logs" / name)
        assert (found["rows"], found["exact"], found["replies"]["cut off"]) == (4, 0.5, 1)
        assert found["set_aside"] == {"failed": 1}


def test_replies_that_the_harness_filtered_out_are_read(run):
    found = run(HERE / "logs/harness_chat_filters.jsonl", "--by", "filter")
    assert {name: own["exact"] for name, own in found.items()} == {
        "strict-match": 0.8,
        "flexible-extract": 0.8,
    }


def test_inspects_epochs_and_provider_errors(run):
    """Eight problems in ten epochs. One overflows the context, and one is filtered."""
    found = run(HERE / "logs/inspect_epochs.eval")
    assert (found["rows"], found["exact"]) == (60, 59 / 60)
    assert found["findings"] == []
    assert found["set_aside"] == {"failed": 10, "ended with `content_filter`": 10}
    assert (found["rungs"]["in_support"]["n"], found["rungs"]["in_support"]["status"]) == (
        6,
        "untested",
    )


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_every_form_of_pandas(orient, saved):
    assert sg.read_answers(saved(SUMS.to_json(orient=orient))).said == ["56", "1061", "2"]
    lettered = saved(SUMS.set_axis([*"pqr"]).to_json(orient=orient))
    assert sg.read_answers(lettered).said == ["56", "1061", "2"]
    own = saved(SUMS.set_axis(["Sum text", "mine"], axis=1).to_json(orient=orient))
    assert sg.read_answers(own, "mine", problem="Sum text").said == ["56", "1061", "2"]


def test_a_batch_is_joined_to_its_requests(run, saved):
    def choice(text, why):
        return {"choices": [{"message": {"content": text}, "finish_reason": why}]}

    def turns(n):
        return [{"role": "system", "content": "1+1=2"}, {"role": "user", "content": f"{n} + 7?"}]

    message = {"type": "message", "role": "assistant"}
    message["content"] = [{"type": "output_text", "text": "19"}]
    bodies = {10: choice("17", "stop"), 11: choice("1", "length")}
    bodies[12] = {"output": [{"type": "reasoning", "summary": []}, message]}
    results = [
        {"custom_id": f"r{n}", "response": {"status_code": 200, "body": body}, "error": None}
        for n, body in reversed(bodies.items())
    ]
    results.append({"custom_id": "r13", "response": None, "error": {"code": "batch_expired"}})
    requests = [
        {"custom_id": f"r{n}", "body": {"input" if n == 12 else "messages": turns(n)}}
        for n in range(10, 15)
    ]
    output, given = saved(results), saved(requests, "requests")
    found = run(output, "--batch-input", given)
    assert (found["rows"], found["exact"], found["replies"]["cut off"]) == (3, 2 / 3, 1)
    assert found["set_aside"] == {"failed": 1, "have no response": 1}
    assert "--batch-input" in run(output) and "--batch-input" in run(given)


NESTED = [{"doc": {"n": [49, 7]}, "choices": [{"text": "56 (not 57)"}], "kind": {"hard": True}}]
CHAT = [{"role": "user", "content": "Add 49 and 7."}, {"role": "assistant", "content": "56"}]


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        (NESTED * 2, {"problem": "doc.n", "column": "choices.0.text"}),
        (NESTED, {"problem": "doc.n.0,doc.n.1", "column": "choices.-1.text"}),
        (NESTED, {"problem": "doc.n", "column": "choices.0.text", "where": {"kind.hard": True}}),
        ([{"messages": CHAT}], {"column": "messages"}),
        ([{"prompt": CHAT[:1], "completion": CHAT[1:]}], {}),
        ([{"prompt": "49+7=", "output": CHAT}], {}),
        ("a,b,type,pred\n49,7,-,56\n", {}),
        ("a,b,pred,pred\n49,7,0,56\n", {"column": "pred_"}),
        ("a,b,reply,answer\n49,7,It is 56,56\n1,1,2,2\n5,5,10 apples,9\n", {}),
        ([{"custom_id": "1", "params": {"seed": 0}, "prompt": "49+7=", "output": 56}], {}),
        ([{"config": {"model": {"prompt": "Add."}}, "rows": [{"input": "1+1=", "pred": 2}]}], {}),
        ([{"text": "49+7=56"}], {"problem": "text", "column": "text"}),
        ([{"prompt": "49 apples, 7 more", "output": 56}], {"pattern": r"(?P<a>\d+)\D+(?P<b>\d+)"}),
        ([{"prompt": "49+7=", "output": "1 [56] 2"}], {"pattern": r"\[(?P<answer>\d+)"}),
        ([{"t": "49,7>56"}], {"column": "t", "pattern": r"(?P<a>\d+),(?P<b>\d)>(?P<answer>.*)"}),
        ("title\nL;R;Mine\n49;7;56\n", {"problem": "L, R", "column": "mine"}),
        ('operands,output\n"[49, 7]",56\n', {}),
        ("op,x,y,output\n+,49,7,56\n-,49,7,42\n", {"where": "op=+"}),
        ("problem,answer,pred\n49+7=,0,56\nProblem,Answer,Pred\n49+7=,0,56\n", {}),
    ],
)
def test_the_flags_in_python(content, arguments, saved):
    assert sg.diagnose(saved(content), **arguments).exact == 1


def test_a_pattern_reads_an_answer_whole_or_not_at_all(saved):
    rows = [{"prompt": "7-49=", "reply": "= - 4 2"}]
    assert sg.read_answers(saved(rows), pattern=r"(?P<answer>\d[\d ]*)").said == ["-42"]
    rows = [{"prompt": "782+289=", "reply": f"So, {said}"} for said in ("1071", "1,071")]
    for pattern in (r"So, (?P<answer>\d+)", r"(?P<answer>\d+).*"):
        answers = sg.read_answers(saved(rows), pattern=pattern)
        assert (answers.said, len(answers.left_out)) == (["1071"], 1)
    fields = r"(?P<a>\d+),(?P<b>\d+),(?P<answer>\d+)"
    assert sg.read_answers(saved("49,7,56,100"), pattern=f"{fields},").said == ["56"]
    with pytest.raises(sg.InputError, match="only a part"):
        sg.read_answers(saved("49,7,56,100"), pattern=fields)


REFUSED = {
    "another operation": ([{"a": 6, "b": 7, "target": 42, "output": 42}], []),
    "keeps none of its 1 rows": ("a,b,output\n1,1,2\n", ["--where", "a=2"]),
    "takes KEY=VALUE": ("1+1=2", ["--where", "task"]),
    "no columns for": ("1+1=2", ["--where", "a=2"]),
    "not a regular expression": ("1+1=2", ["--pattern", "("]),
    "needs the groups": ("1+1=2", ["--pattern", r"(?P<a>\d)"]),
    "do not match the pattern": ("1+1=2", ["--pattern", "(?P<a>x)(?P<b>y)(?P<answer>z)"]),
    "--decimal": ("a;b;pred\n1,250;2,125;3,375\n", []),
    "c suggests another operation (line 2 has `40`)": ("a,b,c,pred\n1,2,40,43\n", []),
    "pass --operator set.": ("a,b,set,pred\n1,2,add,3\n5,2,sub,3\n", []),
    "pass --problem text.": ("a,b,text,pred\n5,2,5 - 2 =,3\n", []),
    "or add a header": ("49,7,56\n12,30,42\n", []),
    "such as line 1: `Add 1 + 1,2`": ("Add 1 + 1,2\nAdd 1 + 2,3\n", []),
    "--problem Aufgabe": ("Run 7, greedy\nNr,Aufgabe,Modell\n1,49+7,56\n", []),
    "differ in their `model`": ("model,a,b,pred\nold,1,2,4\nnew,1,2,3\n", []),
    "--resume is for": ("1+1=2", ["--resume"]),
    "--column output.0": ([{"input": "1+1=", "output": [2, 3]}], []),
    "answer or gpt.text": ([{"input": "1+1=", "answer": 2, "gpt": {"text": "3"}}], []),
    "answer or sum_gpt": ("input,answer,sum_gpt\n1+1=,2,2\n1+2=,3,4\n", []),
    "limit of 100 levels": ('{"a":' * 200 + "1" + "}" * 200, []),
    "nested deeper": ('{"a":' + "[" * 100_000, []),
    "2,000,000 characters": ([{"input": "1+1=", "output": "x" * 2_000_001}], []),
    "limit is 50 groups": (
        [{"input": "1+1=", "pred": 2, "n": n} for n in range(51)],
        ["--by", "n"],
    ),
    "no single column": ("a,b,output\n1,1,2\n", ["--by", "colour"]),
    "only a part": (
        "1+1 gave 2#000",
        ["--pattern", r"(?P<a>\d+)\+(?P<b>\d+) gave (?P<answer>\d+)"],
    ),
    "--dtype is for --hf": ("1+1=2", ["--dtype", "float16"]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_its_cause(message, run, saved):
    content, flags = REFUSED[message]
    assert message in run(saved(content), *flags)


def test_other_archives_are_refused(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert "save it as CSV" in run(tmp_path / "book.xlsx")
    log = bytearray((HERE / "logs/inspect.eval").read_bytes())
    start = log.index(b"samples/1") + 60
    log[start : start + 50] = bytes(50)
    (tmp_path / "bad.eval").write_bytes(log)
    assert "damaged" in run(tmp_path / "bad.eval")


def test_a_reply_of_a_megabyte_in_a_cell(saved):
    reply = "Hmm, nineteen_plus_something and 12,345.\n" * 25_000 + "Final answer: 56"
    assert sg.read_answers(saved(f'problem,output\n49+7=,"{reply}"\n')).said == ["56"]


def test_several_files_give_one_table_and_figure(run, tmp_path):
    files = [HERE / "cases/end_token.csv", HERE / "cases/three_operands.csv"]
    found = run(*files, "--out", tmp_path)
    assert {name: d["exact"] for name, d in found.items()} == {
        "end_token": 0.9,
        "three_operands": 0.75,
    }
    assert (tmp_path / "comparison.png").exists()


def test_a_column_that_matters_is_named_and_can_be_compared(run, tmp_path):
    file = HERE / "cases/two_conditions.csv"
    assert any("--by format" in note for note in run(file)["notes"])
    found = run(file, "--by", "Format")
    assert {name: own["exact"] for name, own in found.items()} == {"commas": 59 / 60, "plain": 0.25}
    text = " ".join(repr(sg.diagnose(file, by="format")).split())
    assert text.count("The answers are from") == 1 and "--by" not in text


def test_columns_of_chance_length_or_outcome_are_not_named(saved):
    rng = random.Random(0)
    rows = []
    for length in [4, 9] * 500:
        a, b = (rng.randrange(10 ** (length - 1), 10**length) for _ in "ab")
        right = rng.random() < (0.9 if length == 4 else 0.3)
        extras = {"digits": length, "shard": rng.randrange(10), "is_correct": right}
        rows.append({"a": a, "b": b, "pred": a + b if right else a, **extras})
    assert "--by" not in repr(sg.diagnose(saved(rows)))


@pytest.mark.parametrize(
    ("told", "arguments"),
    [
        (["target", "-41.5", "-7.25"], {"operator": "-"}),
        (["target", "-41.50000000000001", "-7.25"], {"operator": "-"}),
        (["text", "7.5 - 49 =", "-3 - 4.25 ="], {"problem": "text"}),
        (["set", "minus", "minus"], {"operator": "set"}),
    ],
)
def test_differences_that_another_column_gives_away_need_a_flag(told, arguments, saved):
    path = saved("x,y,{},pred\n7.5,49,{},-41.5\n-3,4.25,{},7.25\n".format(*told))
    with pytest.raises(sg.InputError, match=f"pass --{next(iter(arguments))}"):
        sg.diagnose(path)
    kinds = sg.diagnose(path, **arguments).kinds
    assert kinds == [{"kind": "decimal difference", "rows": 2, "exact": 0.5}]


@pytest.mark.parametrize(
    ("column", "usual", "odd"),
    [("target", "12", "2"), ("set", "add", "sub"), ("text", "7+5", "7-5")],
)
def test_one_difference_among_many_sums_is_found(column, usual, odd, saved):
    rows = [f"7,5,{usual},12"] * 20_000
    rows[12_345] = f"7,5,{odd},2"
    with pytest.raises(sg.InputError, match=rf"{column} suggests another operation \(line 12347"):
        sg.read_answers(saved("\n".join([f"a,b,{column},pred", *rows])))


def test_the_digest_in_our_saved_replies_is_never_offered_as_the_answers(saved):
    ours = {"settings": "4b5cc7b", "max_tokens": 9, "reply": "", "finish_reason": "stop"}
    rows = [ours | {"problem": f"{a}+{7 - a}=", "reasoning": "7"} for a in range(5)]
    with pytest.raises(sg.InputError, match=r"--column reasoning \(line 1 has `7`\)$"):
        sg.read_answers(saved("\n".join(map(json.dumps, rows))))
