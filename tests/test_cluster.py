"""Real Dask processes on this machine, failing in each way that gets its own line."""

import json
import subprocess
import sys
import time

import pytest
from distributed import Client
from test_networks import RECIPES, STUDY, same

import stagedgpt as sg
from stagedgpt.cli import main

pytestmark = pytest.mark.slow
WITHOUT = "import sys; sys.modules['stagedgpt'] = None"
FAULTS = {
    "sound": "pass",
    "missing": WITHOUT,
    "other": "import stagedgpt; stagedgpt.__version__ = '0.0.1'",
    "no GPU": "import torch; torch.cuda.is_available = lambda: False",
    "dying": "import os, stagedgpt.runs.execute as j; j.train_with = lambda *_: os._exit(1)",
}


@pytest.fixture
def cluster(tmp_path):
    """A scheduler that cannot import the package, and a way to add a worker with a fault."""
    processes, file = [], tmp_path / "scheduler.json"

    def start(prelude, kind, *options):
        code = f"{prelude}; from distributed.cli.dask_{kind} import main; main()"
        options = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            *options,
        ]
        command = [sys.executable, "-c", code, "--scheduler-file", file, *options]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    prelude = (
        f"{WITHOUT}; import dask; dask.config.set({{'distributed.scheduler.allowed-failures': 0}})"
    )
    start(prelude, "scheduler", "--port", "0")
    while not (file.exists() and file.read_text()):
        assert processes[0].poll() is None
        time.sleep(0.1)
    address = json.loads(file.read_text())["address"]

    def replay(fault, *options):
        if fault:
            start(FAULTS[fault], "worker", "--no-nanny", "--nthreads", "1")
            with Client(address) as client:
                client.wait_for_workers(1, timeout=120)
        command = "replay carry --seeds 0 --scale 0.002 --backend reference --scheduler"
        return main([*command.split(), address, "--store", str(tmp_path / "runs"), *options])

    replay.scheduler, replay.address = processes[0], address
    yield replay
    for process in processes:
        process.kill()
        process.wait()


def last_line(capsys):
    said = capsys.readouterr().err
    assert "Traceback" not in said
    return said.splitlines()[-1]


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("missing", 2, "does not have stagedgpt"),
        ("other", 2, "has stagedgpt 0.0.1"),
        ("no GPU", 2, "a worker has no GPU"),
        ("dying", 1, "kept killing its Dask workers"),
        (None, 2, "has had no workers"),
    ],
)
def test_a_fault_gets_one_line_and_stores_no_run(
    fault, status, message, cluster, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("stagedgpt.workers._PATIENCE", 2)
    assert cluster(fault, *["--device", "cuda"] * (fault == "no GPU")) == status
    assert message in last_line(capsys) and not list(tmp_path.glob("runs/records/*"))


def test_a_network_from_a_notebook_trains_on_a_cluster(cluster, tmp_path):
    assert cluster("sound") == 0
    with Client(cluster.address) as client:
        results = sg.run(STUDY, store=tmp_path / "mine", executor=client.get_executor(pure=False))
    assert same(results.model("branch"), sg.train(RECIPES["branch"], device="cpu"))


def test_a_lost_scheduler_keeps_what_is_finished(cluster, tmp_path, capsys, monkeypatch):
    from stagedgpt.runs.store import Store

    def save(*arguments, original=Store.save):
        cluster.scheduler.kill()
        return original(*arguments)

    monkeypatch.setattr(Store, "save", save)
    assert cluster("sound", "--seeds", "0-3") == 1
    assert "the Dask scheduler was lost" in last_line(capsys)
    assert 0 < len(list(tmp_path.glob("runs/records/*"))) < 12
