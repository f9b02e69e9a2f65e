"""The tokenizer in a child process."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from workbench.text import well_formed
from workbench.tokens import counting, process, tokenizer

TEXT = "Order 1,204 left the warehouse.\n"
ORPHANS_IT = """import os, sys
from workbench.tokens.process import TokenizerProcess
child = TokenizerProcess()
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def in_child():
    with counting.in_child_process():
        yield


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(), max_size=50), max_size=5))
def test_the_counts_are_those_of_this_process(in_child, texts):
    here = [tokenizer.count_each([well_formed(text)])[0] for text in texts]
    assert counting.count_each(texts) == here
    assert counting._child or not texts


def test_threads_get_their_own_counts_of_short_and_long_texts(in_child):
    sizes = [1, 5000, 2, 20_000, 3, 7] * 5
    with ThreadPoolExecutor(6) as threads:
        counts = list(threads.map(lambda size: counting.count(TEXT * size), sizes))
    assert counts == [tokenizer.count_each([TEXT])[0] * size for size in sizes]


def test_a_child_that_was_killed_is_replaced(in_child):
    before, killed = counting.count(TEXT), counting._child
    os.kill(killed._process.pid, signal.SIGKILL)
    assert counting.count(TEXT) == before
    assert counting._child not in (None, killed)


def test_counts_go_on_while_another_thread_stops_the_child(in_child):
    wanted = tokenizer.count_each([TEXT])[0]
    with ThreadPoolExecutor(3) as threads:
        for _ in range(3):
            counting.load()
            stopped = counting._child
            counts = threads.map(lambda size: counting.count(TEXT * size), [20_000, 1, 2] * 3)
            counting.unload()
            assert list(counts) == [wanted * 20_000, wanted, wanted * 2] * 3
            assert stopped._process.poll() is not None


def test_it_counts_here_if_no_child_can_start(in_child, monkeypatch):
    monkeypatch.setattr(process, "main_options", lambda _: ["-c", "exit(1)"])
    assert counting.count(TEXT) == tokenizer.count_each([TEXT])[0]
    assert counting._child is None


def test_the_child_is_stopped_at_the_end_of_the_block():
    with counting.in_child_process():
        counting.load()
        child = counting._child
    assert child._process.poll() is not None


def test_the_child_ends_silently_with_a_parent_that_is_killed():
    # The child inherits stderr, so the pipe closes only once both have ended.
    done = subprocess.run([sys.executable, "-c", ORPHANS_IT], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"")
