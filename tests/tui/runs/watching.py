"""The app's Runs view, with an agent's workbench on the same project."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

from tests.support.bench import mock_options
from tests.tui.support import running
from workbench.core import Workbench
from workbench.runs.journal.rows import call_row
from workbench.runs.journal.writer import Journal
from workbench.runs.model.record import RunRecord, RunStatus
from workbench.runs.model.recording import Recording
from workbench.runs.model.request import RunRequest

LONG_AGO = time.mktime((2025, 3, 14, 12, 0, 0, 0, 0, -1))


@asynccontextmanager
async def watching(project, settings="", size=(80, 24), servers=None):
    options = mock_options(project, settings, servers)
    async with (
        Workbench(replace(options, agent="robot")) as agent,
        running(options, size=size) as app,
    ):
        await app.press("f4")
        await app.sees("started")
        yield app, agent


async def start(agent, code):
    return await agent.start(RunRequest(code, timeout=120))


async def ending(run):
    return await asyncio.wait_for(run.wait(), 60)


async def stopped(app, agent, code, *where):
    """Start a script that stops in the app's trap; `where` are the keys for the trap's form."""
    await app.press("B")
    await app.sees("On lines")
    await app.press(*where, "enter")
    await app.sees("next agent script stops")
    run = await start(agent, code)
    await app.sees("PAUSED")
    return run


def journalled(project, *records):
    """Put runs in the journal, oldest first. Each is given as the fields that matter."""
    journal = Journal(project)
    for number, fields in enumerate(records):
        usual = RunRecord(
            f"{number:010x}", RunStatus.OK, f"# job {number}", "ada", LONG_AGO, "robot"
        )
        record = replace(usual, **fields)
        page = journal.begin(record, Recording())
        for call in record.calls:
            page.write_calls({call.number: call_row(call, "", read_only=False, sent=True)})
        page.finish(record, Recording(), record.stdout, [])
    journal.close()
