"""Asking a language model: through a stub server, a real one, and transformers itself."""

import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from stagedgpt.asking.hf import _identity, _replies
from stagedgpt.cli import main
from stagedgpt.core import InputError
from stagedgpt.reading.answers import ONLY_REASONING

CHAT_MODEL, KEY = "HuggingFaceTB/SmolLM2-135M-Instruct", "sk-not-a-real-key"


def completion(text, why="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": why}]}


def adds(request):
    a, b = map(int, re.findall(r"\d+", request["messages"][0]["content"]))
    return completion(f"{a} + {b} = **{(a + b) % 10**5}**")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.key = self.headers["authorization"]
        status, body = self.server.respond(request)
        if status is None:  # the connection is dropped
            return
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """The command's JSON, or its last line of refusal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def diagnose(*arguments):
        status = main(["diagnose", *map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert status in (0, 2) and KEY not in out + err
        return err.splitlines()[-1] if status else json.loads(out)

    return diagnose


@pytest.fixture
def stub(run):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.respond = [], adds
        server.address = address = f"http://127.0.0.1:{server.server_port}/v1"
        server.ask = lambda *flags: run("--endpoint", address, "--model", "toy", *flags)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_search_and_its_saved_answers(stub, run, tmp_path):
    found = stub.ask("--digits", "auto", "--limit", 100)
    assert (found["breaks_at"], found["digits"], found["rows"]) == (5, 4, 100)
    assert len(stub.requests) == 100 and stub.requests[0]["temperature"] == 0
    again = run("answers.csv", "--digits", "auto")
    assert again | {"notes": []} == found | {"notes": []}
    assert stub.key == f"Bearer {KEY}"
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_a_stopped_run_pays_for_nothing_twice(stub):
    stub.respond = lambda request: (500, {}) if len(stub.requests) > 12 else adds(request)
    assert "--resume carries on" in stub.ask("--limit", 30, "--concurrency", 1)
    assert len(stub.requests) == 12 + 3  # the client tries three times
    with Path("replies.jsonl").open("a") as journal:
        journal.write('{"torn by a ki')
    stub.requests, stub.respond = [], adds
    for _ in range(2):
        assert stub.ask("--limit", 30, "--resume")["exact"] == 1
    assert len(stub.requests) == 18
    stub.ask("--limit", 30, "--resume", "--prompt", "{a} plus {b}")
    assert len(stub.requests) == 48


def test_a_new_checkpoint_under_an_old_name_is_asked_afresh(stub, monkeypatch):
    assert stub.ask("--limit", 10)["exact"] == 1
    old = Path("replies.jsonl").read_bytes()
    told = []
    monkeypatch.setattr(
        "stagedgpt.asking.models.notify", lambda text: told.append((text, len(stub.requests)))
    )
    stub.respond = lambda request: completion("99999")
    assert stub.ask("--limit", 5)["exact"] == 0
    assert "10 replies" in told[0][0] and "--resume" in told[0][0] and told[0][1] == 10
    assert stub.ask("--limit", 10, "--resume")["exact"] == 0  # the newer run alone
    assert len(stub.requests) == 20 and Path("replies.jsonl").read_bytes() == old


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_text_under_reasoning_is_saved_and_is_no_wrong_sum(field, stub, run):
    def respond(request):
        text = adds(request)[1]["choices"][0]["message"]["content"]
        message = {"content": None, "reasoning": "", field: text}
        return 200, {"choices": [{"message": message, "finish_reason": "stop"}]}

    stub.respond = respond
    found = stub.ask("--limit", 5)
    assert (found["exact"], found["set_aside"]) == (None, {ONLY_REASONING: 5})
    for name in ("replies.jsonl", "answers.csv"):
        assert "--column reasoning" in run(name)
        assert run(name, "--column", "reasoning")["exact"] == 1
    assert "only reasoning" in stub.ask("--concurrency", 1) and len(stub.requests) == 15


def test_the_end_of_the_context_is_a_cut(stub):
    stub.respond = lambda request: completion("The answer is 1", "model_length")
    assert stub.ask("--limit", 5)["replies"] == {"cut off": 5}


def test_no_more_requests_at_once_than_allowed(stub):
    together, slots = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def respond(request):
        if not slots.acquire(blocking=False):
            return 400, {}
        if len(stub.requests) > 1:  # the first goes alone
            together.wait()
        slots.release()
        return adds(request)

    stub.respond = respond
    assert stub.ask("--limit", 13, "--concurrency", 3)["exact"] == 1


def test_only_replies_that_were_cut_off_are_asked_again(stub):
    def respond(request):
        short = request["max_tokens"] < 50 and len(stub.requests) > 2
        return completion("First, 9 + 8 = 17", "length") if short else adds(request)

    stub.respond = respond
    found = stub.ask("--limit", 20, "--max-tokens", 8, "--concurrency", 1)
    assert (found["first_barrier"], found["replies"]["cut off"]) == ("undetermined", 18)
    assert stub.ask("--limit", 20, "--max-tokens", 50, "--resume")["exact"] == 1
    assert len(stub.requests) == 38


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, {"error": {"message": f"bad key {KEY}"}}), "set OPENAI_API_KEY"),
        ((404, {}), "check --model"),
        ((200, {"error": {"message": "out of credit"}}), "(out of credit)"),
        ((400, {"error": "temperature must be positive"}), "--temperature none"),
        ((400, {"message": "This model's maximum context length is 512 tokens"}), "--max-tokens"),
        ((400, {"error": "max_tokens is too large" + "!" * 9000}), "--max-tokens"),
        ((200, "<html>"), "no chat completion"),
        ((200, {"choices": []}), "no chat completion"),
    ],
)
def test_a_failing_server_costs_one_request(response, message, stub):
    stub.respond = lambda request: response
    refusal = stub.ask()
    assert message in refusal and len(refusal) < 300 and len(stub.requests) == 1


def test_a_server_that_is_gone(stub):
    stub.respond = lambda request: (None, None)
    assert "is it running?" in stub.ask()


def test_a_model_that_refuses_our_arguments(stub):
    def respond(request):
        for name in request.keys() & {"max_tokens", "temperature"}:
            return 400, {"error": {"param": name, "code": "unsupported_parameter"}}
        return adds(request)

    stub.respond = respond
    assert stub.ask("--limit", 5, "--max-tokens", 9)["exact"] == 1
    assert stub.requests[-1]["max_completion_tokens"] == 9


def test_the_temperature(stub):
    stub.ask("--limit", 2, "--temperature", "none")
    stub.ask("--limit", 2, "--temperature", 0.7)
    assert [request.get("temperature") for request in stub.requests] == [None, None, 0.7, 0.7]


@pytest.mark.parametrize(
    ("reason", "tries"), [("abort", 3), ("error", 3), ("content_filter", 1), ("repetition", 1)]
)
def test_a_failed_reply_is_no_answer_and_is_asked_again(reason, tries, stub, run):
    def respond(request):
        is_first = request == stub.requests[0]
        return completion("1", reason) if is_first else adds(request)

    stub.respond = respond
    for found in (stub.ask("--limit", 10), run("answers.csv"), run("replies.jsonl")):
        assert (found["rows"], found["exact"], sum(found["set_aside"].values())) == (9, 1, 1)
    assert len(stub.requests) == 9 + tries
    stub.respond = adds
    for found in (stub.ask("--limit", 10, "--resume"), run("replies.jsonl")):
        assert (found["rows"], found["exact"], found["set_aside"]) == (10, 1, {})
    assert len(stub.requests) == 10 + tries


def test_a_server_that_only_fails_is_given_up(stub):
    stub.respond = lambda request: completion(None, "content_filter")
    assert "ten replies in a row" in stub.ask("--concurrency", 1) and len(stub.requests) == 10


def test_two_prompts_are_never_pooled(stub, run):
    stub.ask("--limit", 5)
    stub.respond = lambda request: completion("0")
    stub.ask("--limit", 5, "--prompt", "{a} plus {b}")
    with Path("replies.jsonl").open("a") as journal:  # as earlier releases kept them
        journal.write(Path("replies-2.jsonl").read_text())
    assert "--by settings" in run("replies.jsonl")
    assert [own["exact"] for own in run("replies.jsonl", "--by", "prompt").values()] == [1, 0]


def test_a_reply_that_a_spreadsheet_would_run(stub, run):
    stub.respond = lambda request: completion(
        "- " + adds(request)[1]["choices"][0]["message"]["content"].split("**")[1]
    )
    assert stub.ask("--limit", 5)["exact"] == run("answers.csv")["exact"] == 1


def test_the_users_own_files_stay_as_they_are(stub):
    own = {"replies.jsonl": '{"problem": "1+1=", "reply": "2"}\n', "index.html": "<p>Mine</p>"}
    for name, text in own.items():
        Path(name).write_text(text)
    stub.ask("--limit", 5, "--out", ".")
    stub.ask("--limit", 5, "--resume")
    assert {name: Path(name).read_text() for name in own} == own and len(stub.requests) == 5


def test_one_ctrl_c_stops_a_stalled_request(stub):
    stalled, released = threading.Event(), threading.Event()

    def respond(request):
        if len(stub.requests) < 3:
            return adds(request)
        stalled.set()
        released.wait(60)
        return None, None

    stub.respond = respond
    code = (
        "import signal, sys, stagedgpt.cli as c; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(c.main())"
    )
    flags = ["--endpoint", stub.address, "--model", "toy", "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-c", code, "diagnose", *flags]) as process:
        try:
            assert stalled.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            released.set()
            process.kill()
    assert Path("replies.jsonl").read_text().count("\n") == 2


def test_replies_stay_text(stub):
    stub.respond = lambda request: completion("=CMD(<script>)\ud800")
    stub.ask("--limit", 5, "--out", ".")
    assert "&lt;script&gt;" in Path("index.html").read_text(encoding="utf-8")
    assert saved_replies("answers.csv")[0].startswith("'=CMD")


@pytest.mark.parametrize(
    ("said", "error"), [("MPS backend out of memory", InputError), ("bad shape", RuntimeError)]
)
def test_running_out_of_memory_on_a_mac(said, error):
    model = MagicMock(**{"generate.side_effect": RuntimeError(said)})
    model.config.max_position_embeddings = None
    with pytest.raises(error):
        _replies(MagicMock(), model, ["1+1="], "{problem}", False, 8)


def test_no_service_is_asked_to_convert_weights(run, monkeypatch):
    def load(*arguments, **options):
        raise OSError(os.environ["DISABLE_SAFETENSORS_CONVERSION"])

    monkeypatch.setenv("DISABLE_SAFETENSORS_CONVERSION", "0")
    transformers = MagicMock(**{"AutoConfig.from_pretrained": load})
    monkeypatch.setitem(sys.modules, "transformers", transformers)
    assert run("--hf", "any").endswith("'any': 1")


def saved_replies(name):
    with open(name, encoding="utf-8", newline="") as file:
        return [row["raw_text"] for row in csv.DictReader(file)]


@pytest.mark.hub
def test_a_chat_model_says_the_same_here_and_behind_a_server(run):
    flags = ["--limit", 4, "--max-tokens", 24]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--dtype", "float32"]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            here = run("--hf", CHAT_MODEL, *flags)
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            there = run("--endpoint", f"http://127.0.0.1:{port}/v1", "--model", CHAT_MODEL, *flags)
        finally:
            server.kill()
    assert here["replies"] == there["replies"] and "equation" in here["replies"]
    assert saved_replies("answers.csv") == saved_replies("answers-2.csv")
    assert "float32" in here["notes"][-1]


@pytest.mark.hub
def test_a_model_on_the_hub_is_known_by_its_commit():
    assert re.search(r"'[0-9a-f]{40}'", _identity(CHAT_MODEL, chat=True))


@pytest.mark.hub
def test_a_folder_and_its_own_settings(run):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, n_positions=100)
    model = transformers.GPT2LMHeadModel(config)
    model.save_pretrained("model")
    flags = ["--hf", "model", "--limit", 5, "--max-tokens", 8]
    assert "tokenizer" in run(*flags)

    transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2").save_pretrained("model")
    found = run(*flags)
    assert (found["first_barrier"], found["replies"]) == ("undetermined", {"cut off": 5})
    assert "Q: What is 4 + 3?" in found["notes"][-1]

    settings = {"no_repeat_ngram_size": 1, "stop_strings": ["\n"], "do_sample": True}
    Path("model/generation_config.json").write_text(json.dumps(settings))
    run(*flags, "--resume")
    assert Path("replies-2.jsonl").read_text().count("\n") == 5  # the files changed
    assert saved_replies("answers.csv") == saved_replies("answers-2.csv")
    assert "bfloat16" in run(*flags, "--dtype", "bfloat16")["notes"][-1]
    assert "lower --digits" in run(*flags, "--digits", 200)
