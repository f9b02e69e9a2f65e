"""The event loop is busy-polled only while a quick reply is due."""

import asyncio
from types import SimpleNamespace

import pytest

from workbench import busy_poll
from workbench.busy_poll import BusyPoll


@pytest.fixture
def system(monkeypatch):
    """A clock that the test moves, and a count of the polls."""
    system = SimpleNamespace(now=0.0, polls=0)

    def count():
        system.polls += 1

    monkeypatch.setattr(busy_poll, "time", SimpleNamespace(monotonic=lambda: system.now))
    monkeypatch.setattr(busy_poll, "os", SimpleNamespace(sched_yield=count))
    return system


async def polls_in_ten_turns(system):
    before = system.polls
    for _ in range(10):
        await asyncio.sleep(0)
    return system.polls - before


async def exchange(poll, system, seconds):
    poll.sent()
    system.now += seconds
    poll.received()
    await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("replies", "polls"), [([], 0), ([0.0005], 10), ([0.0005, 0.002], 0), ([0.002, 0.0005], 10)]
)
async def test_it_polls_only_if_the_previous_reply_was_quick(system, replies, polls):
    poll = BusyPoll()
    for seconds in replies:
        await exchange(poll, system, seconds)
    poll.sent()
    poll.sent()
    assert await polls_in_ten_turns(system) == polls


@pytest.mark.parametrize("end", ["the reply", "a millisecond"])
async def test_it_stops_polling_after(system, end):
    poll = BusyPoll()
    await exchange(poll, system, 0)
    poll.sent()
    assert await polls_in_ten_turns(system)
    if end == "the reply":
        poll.received()
    else:
        system.now += 0.001
    assert await polls_in_ten_turns(system) == 0
