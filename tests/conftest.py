import gc
import re

import pytest
from browser import address, browser, page  # noqa: F401 (fixtures)
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
gc.set_threshold(50_000)  # by default, a tenth of the time goes on looking for garbage


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests themselves run in parallel, and threads that wait for a busy core only spin."""
    import torch  # only here, so that the process which hands out the tests need not load it

    torch.set_num_threads(1)
    threadpool_limits(1)


@pytest.fixture
def trained(monkeypatch):
    """The lessons that this process has trained so far."""
    from stagedgpt.runs import execute

    lessons = []

    def noted(some, engine, train_with=execute.train_with):
        lessons.extend(some)
        return train_with(some, engine)

    monkeypatch.setattr(execute, "train_with", noted)
    return lessons


def pytest_runtest_setup(item):
    import torch

    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.hookimpl(trylast=True)  # after -m has dropped its tests
def pytest_collection_modifyitems(items):
    """One test compiles the CPU kernel first of all, so that the others find it in the cache.

    A second process starts halfway down the list, so the chapters that train nothing go there.
    """
    items.sort(key=lambda item: not item.nodeid.endswith("test_notebook[cpu]"))
    chapters = [item for item in items if re.match(r"test_notebook\[(0[3-9]|1[0-2])", item.name)]
    others = [item for item in items if item not in chapters]
    half = len(items) // 2
    items[:] = others[:half] + chapters + others[half:]


def pytest_sessionfinish():
    """At exit, each notebook's shell collects the garbage of the whole process, which is slow."""
    gc.freeze()
