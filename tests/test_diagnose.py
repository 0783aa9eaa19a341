"""The diagnosis, on files as people save them."""

import json
import subprocess
import sys
import textwrap
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import stagedgpt as sg
from stagedgpt.asking.questions import ladder_rows
from stagedgpt.cli import main

ROWS = [("49", "07", "056"), ("049", "007", "0056"), ("782", "289", "1071"), ("241", "320", "")]
VALUES = [56, 56, 1071, None]


def table(header, row, end="\n"):
    return end.join([header, *(row.format(a=a, b=b, s=s) for a, b, s in ROWS)]).lstrip() + end


CSV = table("problem,answer", "{a}+{b}=,{s}")
FILES = {
    "csv": CSV,
    "operands": table("A,B,Prediction", "{a},{b},{s}"),
    "tsv": table("PROMPT\tOutput", "{a} + {b} =\t{s}"),
    "no header": table("", "{a}+{b}=,{s}"),
    "short rows": CSV.replace("=,\n", "=\n"),
    "titles": "Run 7, greedy\n\n# seed 0, no sampling\n" + CSV.replace("\n7", "\n,\n\n7"),
    "excel": ("sep=;\r\n" + table("Problem;Answer", "{a}+{b}=;{s}", "\r\n"))
    .replace("1071", "1.071")
    .replace("0056", "56,0")
    .encode("utf-8-sig"),
    "utf-16": table("input\tanswer", "{a}+{b}=\t{s}", "\r\n").encode("utf-16"),
    "fenced": f"```csv\n{CSV}```\n",
    "three decimals": table("problem;answer", "{a}+{b}=;{s}").replace("056\n", "056.000\n"),
    "pandas json": json.dumps(
        {
            "problem": {i: f"{a}+{b}=" for i, (a, b, _) in enumerate(ROWS)},
            "pred": {i: [row[2]] for i, row in enumerate(ROWS)},
        }
    ),
    "old mac": CSV.replace("\n", "\r"),
    "grouped": CSV.replace("1071", '"1,071"').replace("0056", "56.0"),
    "utf-32": CSV.encode("utf-32"),
    "windows": f"Résultats\n{CSV}".replace("1071", "1\xa0071").encode("cp1252"),
    "true column too": table("problem,answer,prediction,target", "{a}+{b}=,7,{s},7"),
    "pandas index": table(",suite,problem,answer", "0,x,{a}+{b}=,{s}"),
    "echo": table("prompt,output", "{a}+{b}=,{a}+{b}={s}"),
    "jsonl": table("", '{{"Prompt": "{a}+{b}=", "output": "{s}"}}'),
    "json": json.dumps(
        [{"a": a, "b": b, "answer": int(s) if s else None} for a, b, s in ROWS], indent=1
    ),
    "wrapped json": json.dumps(
        {"model": "x", "rows": [{"problem": f"{a}+{b}=", "answer": s} for a, b, s in ROWS]}
    ),
    "plain": table("", "{a} + {b} = {s}"),
    "dollars": table("", "${a}+{b}={s}$"),
}


def saved(folder, content):
    path = folder / "answers.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("form", FILES)
def test_every_form_reads_the_same(form, tmp_path):
    answers = sg.read_answers(saved(tmp_path, FILES[form]))
    assert list(zip(answers.a, answers.b, strict=True)) == [row[:2] for row in ROWS]
    assert [int(text) if text else None for text in answers.said] == VALUES


REFUSED = {
    "": "found no rows",
    "problem,answer\n": "found no rows",
    "problem,answer\n1+1=,\n": "only empty replies",
    "1+1=\n2+2=\n": "only empty replies",
    "49+7=56,66\n": "has two answers",
    "49+7=,56,66\n": "two answers. Describe",
    "49+7=56 66\n": "may be a grader's",
    "suite,problem\nx,1+1=\n": "could not find the model's answers",
    "problem,target\n1+1=,2\n": "in a column called answer",
    "problem,answer\n7-49=,(42)\n": "may be a spreadsheet's minus sign",
    '// run 3\n{"problem": "1+1=", "answer": 2}': "line 1 is not valid JSON",
    "problem,answer\n782+289=,1,071\n": "put quotes around",
    CSV.encode("utf-16-le"): "save it as CSV in UTF-8",
    "problem,answer,output\n1+1=,2,3\n": "answer or output? Say with --column",
    "problem,answer,gpt\n1+1=,2,3\n": "answer or gpt? Say with --column",
    "problem,answer,model_solution\n9+9=,81,It is 3\n": "answer or model_solution?",
    "task,ground_truth\n1+1=,2\n": "--problem task (line 2 has `1+1=`)",
    "a,b,answer\n1,x,2\n": "such as line 2: `1 + x`",
    "problem,answer\n1+1=,2,oops\n": "line 2 has more cells",
    'problem,answer\n1+1=,"2\n2+2=,4\n': "line 2 is not a sound row",
    '{"problem": "1+1=", "answer": 2}\n{oops\n': "line 2 is not valid JSON",
    '[{"problem": "1+1=", "answer": 2},': "line 1 is not valid JSON",
    "problem,answer\n1+1=,1.23E+15\n": "lost digits (1, such as line 2: `1.23E+15`)",
    "9" * 1002 + "+1=2\n": "limit of 1,001 digits",
    b"PK\x03\x04\x00": "save it as CSV",
}


@pytest.mark.parametrize("content", REFUSED, ids=REFUSED.values())
def test_a_bad_file_gets_one_line(content, tmp_path, capsys):
    assert main(["diagnose", str(saved(tmp_path, content))]) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and REFUSED[content] in err


@pytest.mark.parametrize(
    ("content", "reason", "line"),
    [
        ("title\n\nproblem,answer\n1+1=,2\n\n3*4=,12\n", "another operation", 6),
        ("3*4=,12\n1+1=,2\n", "another operation", 1),
        ("3*4=12\n1+1=2\n", "another operation", 1),
        ("1+1=2\n1+1+1=3\n", "more than two operands", 2),
        ("num1,num2,num3,output\n1,1,,2\n1,1,1,3\n", "more than two operands", 3),
        ("op,a,b,output\nadd,1,1,2\ngcd,4,6,2\n", "another operation", 3),
        ("a,b,answer\n1,1,2\n#N/A,1,2\n", "no sum or difference", 3),
        ("problem,pred\n1+1=,2\n3 + 4 = x + 2,5\n", "another operation", 3),
        ("a,b,reply\n1,1,2\n9,9,Error code: 429\n", "error message", 3),
        ("a,b,reply\n1,1,2\n9,9,[ERROR] timed out after 18 s\n", "error message", 3),
        ("1+1=2\nhello\n", "no sum or difference", 2),
        ("My run\n1+1=2\n", "no sum or difference", 1),
        ("1+1=2\n1+2=three\n", "in words", 2),
        ("a,b,reply,error\n1,1,2,\n1,2,,Rate limit reached\n", "failed", 3),
        ("a,b,reply,finish_reason\n1,1,2,stop\n9,9,1,abort\n", "ended with `abort`", 3),
        ("a,b,reply\n1,1,2\n9,9,[invalid]\n", "[invalid]", 3),
        ("id,a,b,reply\n7,1,1,2\nTotal,1,1,2\n", "totals", 3),
        ('{"input": "1+1=", "pred": 2}\n{"input": "1+2=", "output": 3}', "lack the key", 2),
    ],
)
def test_another_row_is_set_aside_with_its_reason(content, reason, line, tmp_path):
    found = sg.diagnose(saved(tmp_path, content))
    assert (found.rows, found.exact, sum(found.set_aside.values())) == (1, 1, 1)
    assert any(reason in note and f"line {line}" in note for note in found.notes)


DIFFERENCES = {  # each holds 7.5 - 49 answered rightly, and -3 - 4.25 answered wrongly
    "plain": "7.5-49=-41.5\n-3 - 4.25 = 7.25\n",
    "typeset": "7.5 − 49 = −41.50\n(−3) − 4.25 = 7.25\n",
    "spaced": "problem,pred\n7 . 5 - 4 9 =,- 4 1 . 5\n- 3 . 0 - 4 . 2 5 =,7 . 2 5\n",
    "decimal commas": "a;op;b;pred\n7,5;-;49;-41,5\n-3;-;4,250;7,25\n",
    "both marks": "problem;pred\n7.5-49;-41,5\n-3-4.25;7,25\n",
    "kept as text": "problem,pred\n7.5-49=,'-41.5\n'-3-4.25=,7.25\n",
    "named": "x,y,kind,pred\n7.5,49,subtraction,-41.5\n-3,4.25,subtraction,7.25\n",
    "sentences": (
        '{"prompt": "Subtract 49 from 7.5.", "response": -4.15e1}\n'
        '{"prompt": "What is negative 3 minus 4.25?", "response": "It is 7.25."}'
    ),
}


@pytest.mark.parametrize("form", DIFFERENCES)
def test_every_form_of_a_difference_reads_the_same(form, tmp_path):
    found = sg.diagnose(saved(tmp_path, DIFFERENCES[form])).to_dict()
    assert (found["rows"], found["exact"]) == (0, None)
    assert found["kinds"] == [{"kind": "decimal difference", "rows": 2, "exact": 0.5}]
    assert found["faults"]["wrong sign"]["count"] == 1


@pytest.mark.parametrize(("mark", "size"), [(".", 3), (",", 3), (",", 4), ("#", 4)])
def test_a_file_shows_how_it_groups_digits(mark, size, tmp_path):
    def grouped(number):
        return mark.join(textwrap.wrap(str(number), size))

    pairs = [(123456, 654321), (123456789, 123456789), (100100, 200200)]
    rows = [{"prompt": f"{grouped(a)}+{grouped(b)}=", "reply": grouped(a + b)} for a, b in pairs]
    found = sg.diagnose(saved(tmp_path, json.dumps(rows)))
    assert (found.rows, found.exact) == (3, 1)


long_decimals = st.builds(
    Decimal.scaleb, st.integers(-(10**20), 10**20).map(Decimal), st.integers(-4, 0)
)


@given(long_decimals, st.sampled_from("+-"), long_decimals, st.sampled_from([0, Decimal("1e-5")]))
def test_scoring_agrees_with_exact_arithmetic(tmp_path_factory, a, symbol, b, slip):
    said = (a + b if symbol == "+" else a - b) + slip
    line = f"{a:f} {symbol} {b:f} = {said:f}"
    (kind,) = sg.diagnose(saved(tmp_path_factory.getbasetemp(), line)).kinds
    assert kind["exact"] == (slip == 0)


@pytest.mark.parametrize("name", ["correct", "sum_digits", "label"])
def test_a_column_of_marks_does_not_change_the_operation(name, tmp_path):
    found = sg.diagnose(saved(tmp_path, f"a,b,pred,{name}\n5,4,9,1\n6,6,13,0\n"))
    assert found.kinds == [{"kind": "sum", "rows": 2, "exact": 0.5}]


def test_operands_alone_are_not_taken_for_sums_against_the_evidence(tmp_path):
    rows = [f"{a},17,{a - 17}" for a in range(20, 60)]
    found = sg.diagnose(saved(tmp_path, "\n".join(["a,b,pred", *rows])))
    assert found.exact is None and "pass --operator" in found.findings[0]
    assert sg.diagnose(tmp_path / "answers.txt", operator="-").kinds[0]["exact"] == 1
    rows = [f"{a},17,{(a + 17) % 23},{(a + 17) % 23}" for a in range(20, 60)]
    with pytest.raises(sg.InputError, match="target suggests another operation"):
        sg.diagnose(saved(tmp_path, "\n".join(["a,b,pred,target", *rows])))
    assert sg.diagnose(tmp_path / "answers.txt", operator="+").exact == 0


@pytest.mark.parametrize(("mark", "kind"), [(",", "decimal sum"), (".", "sum")])
def test_the_decimal_mark_can_be_named(mark, kind, tmp_path):
    found = sg.diagnose(saved(tmp_path, "a;b;pred\n1,250;2,125;3,375\n"), decimal=mark)
    assert found.kinds == [{"kind": kind, "rows": 1, "exact": 1}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("before", [0, 5000])
def test_a_typeset_minus_survives_its_encoding(encoding, before, tmp_path):
    text = "1+1=2\n" * before + "–3 – 4 = –7\n"
    assert sg.read_answers(saved(tmp_path, text.encode(encoding))).said[-1] == "-7"


def test_a_file_of_our_problems_knows_its_ladder(tmp_path):
    rows = [f"{suite},{problem},0" for suite, problem in ladder_rows(4, seed=0)[::-50]]
    assert sg.diagnose(saved(tmp_path, "\n".join(["suite,problem,pred", *rows]))).digits == 4


def test_a_page_replaces_no_file_of_the_users(tmp_path):
    found = sg.diagnose(lambda problem: sum(map(int, problem[:-1].split("+"))), limit=150)
    (tmp_path / "ladder.pdf").write_text("mine")
    assert found.save(tmp_path) == found.save(tmp_path) == tmp_path / "diagnosis/index.html"
    assert (tmp_path / "ladder.pdf").read_text() == "mine"


def test_a_huge_file_is_refused_unread(tmp_path):
    with saved(tmp_path, CSV).open("ab") as file:
        file.truncate(10**9)
    with pytest.raises(sg.InputError, match="limit of 100 MB"):
        sg.diagnose(tmp_path / "answers.txt")


@given(
    st.text(alphabet='0123456789+-=,;"\n\t {}[]:.Eab$#', max_size=60),
    st.sampled_from(["", "a,b,answer\n", "problem;answer\n"]),
)
def test_no_text_crashes_the_reader(tmp_path_factory, text, header):
    try:
        found = sg.diagnose(saved(tmp_path_factory.getbasetemp(), header + text))
    except sg.InputError as error:
        assert "\n" not in str(error)
    else:
        assert found.first_barrier != "none" and json.dumps(found.to_dict(), allow_nan=False)


def answered(folder, answer, digits=2, extra=""):
    pairs = ((p, *map(int, p[:-1].split("+"))) for _, p in ladder_rows(digits, seed=0))
    return saved(folder, "".join(f"{p}{answer(a, b)}\n" for p, a, b in pairs) + extra)


@pytest.mark.parametrize("digits", [2, 16, 100])
def test_the_flag_is_found_at_any_width(digits, tmp_path):
    base = 10**digits
    found = sg.diagnose(answered(tmp_path, lambda a, b: a % base + b % base, digits), digits)
    assert (found.first_barrier, found.rows, found.exact) == ("carry_semantics", 5000, 0.4)
    assert "looks like the paper's carry flag" in repr(found)
    assert found.rungs["tens_residual"].status == "untested"


def test_other_upper_faults_are_not_called_a_flag(tmp_path):
    text = " ".join(repr(sg.diagnose(answered(tmp_path, lambda a, b: (a + b) % 1000))).split())
    assert "do not look like a carry flag" in text and "leading digit is missing in 100%" in text


def test_nothing_is_dropped_in_silence(tmp_path):
    extra = "12345+1=12346\n12345+2=0\n100+100=2.3E+15\n"
    found = sg.diagnose(answered(tmp_path, lambda a, b: a + b, extra=extra))
    assert (found.first_barrier, found.rows, found.suites["beyond"].value) == ("none", 5002, 0.5)
    notes = " ".join(found.notes)
    assert "too wide for this ladder" in repr(found) and "line 5003: `2.3E+15`" in notes


def test_answers_rounded_by_a_spreadsheet_are_not_scored(tmp_path):
    found = sg.diagnose(
        answered(tmp_path, lambda a, b: str(a + b)[:15].ljust(len(str(a + b)), "0"), 14), 14
    )
    assert (found.first_barrier, found.rows, found.exact) == ("undetermined", 4000, 1)


def test_too_few_problems_never_pass(tmp_path):
    found = sg.diagnose(saved(tmp_path, "".join(f"{a}+{a}={2 * a}\n" for a in range(500))))
    assert [rung.status for rung in found.rungs.values()][:2] == ["passed", "untested"]
    assert (found.first_barrier, found.exact) == ("undetermined", 1)


def test_a_models_text_stays_text(tmp_path):
    found = sg.diagnose(lambda problem: "<script>alert(1)</script>\x1b[2J", limit=4)
    for shown in (found, sg.side_by_side({"<script>\x1b[2J": found, "other": found})):
        html = shown.save(tmp_path).read_text(encoding="utf-8") + shown._repr_html_()
        assert "<script>" not in html and "&lt;script&gt;" in html
        assert "<script>" in repr(shown) and "\x1b" not in repr(shown)


def test_the_round_trip_needs_no_torch(tmp_path):
    path = tmp_path / "problems.csv"
    assert main(["problems", "--out", str(path)]) == 0
    header, *rows = path.read_text().splitlines()
    sums = (str(sum(map(int, row.split(",")[1][:-1].split("+"))))[::-1] for row in rows)
    path.write_text("\n".join([f"{header},answer", *map(",".join, zip(rows, sums, strict=True))]))
    assert "pass --reversed" in sg.diagnose(path).notes[0]
    code = "import sys, stagedgpt.cli as c; sys.exit(c.main() or 'torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, "diagnose", path, "--reversed", "--json"],
        capture_output=True,
        check=True,
    )
    found = json.loads(done.stdout)
    assert (found["first_barrier"], found["rows"], found["exact"]) == ("none", 5000, 1)
