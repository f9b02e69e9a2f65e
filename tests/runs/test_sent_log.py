"""A call is on record from the moment that it is sent, although it is committed later."""

import asyncio
import contextlib
import json
import os
import signal
import sqlite3
import sys

import pytest
from mcp import MCPError

from tests.gateway.support import over_stdio, run
from tests.runs.test_recovery import MOCK, locked
from tests.support.bench import flags, mock_options, received, until
from workbench.runs import runner
from workbench.runs.active import recorder
from workbench.runs.journal.writer import Journal
from workbench.runs.model.request import RunRequest

# Never change these lines: later versions must read them.
VERSION_1 = (
    '{"version":1,"id":"00000000aa","call":[1,1,"key","mock__echo","running",true,true,0,0,null,'
    'null,"{\\"n\\":1}",null],"run":{"id":"00000000aa","status":"running","kind":"call",'
    '"user":"ada","agent":"robot","sha256":"","started":1790000000.0,"privacy":"output",'
    '"parent":null,"dry_run":false},"body":{"code":"await call_tool(\'mock__echo\', {\'n\': 1})",'
    '"args":"{}","recording":"{}"}}\n'
)
VERSION_2_WRITE = (
    '{"version":2,"id":"00000000aa","call":[1,1,"key","mock__append","running",true,false,0,0,null,'
    'null,"{\\"item\\":\\"a\\"}",null],"run":{"id":"00000000aa","status":"running","kind":"call",'
    '"user":"ada","agent":"robot","sha256":"","started":1790000000.0,"privacy":"output",'
    '"parent":null,"dry_run":false},"body":{"code":"","args":"{}","recording":"{}"}}\n'
)
VERSION_2_RESULT = (
    '{"version":2,"id":"00000000aa","call":[1,1,"key","mock__append","ok",true,false,0.5,0,null,'
    'null,"{\\"item\\":\\"a\\"}","{\\"content\\":[]}"],"run":null,"body":null}\n'
)
NEVER_COMMITS = f"""#!{sys.executable}
import os, pathlib, sys
from workbench.cli.main import main
from workbench.runs import runner
from workbench.runs.active import recorder
runner._BEAT_SECONDS = runner._ANSWER_SECONDS = recorder._BATCH_SECONDS = 600
pathlib.Path(sys.argv[0]).with_suffix(".pid").write_text(str(os.getpid()))
del sys.argv[1:3]
main()
"""


@pytest.fixture
def journal(project):
    with contextlib.closing(Journal(project)) as opened:
        yield opened


@pytest.fixture
def never_commits(tmp_path):
    """A program that serves as the gateway, and leaves every call in the sent log."""
    (python := tmp_path / "gateway").write_text(NEVER_COMMITS)
    python.chmod(0o700)
    return python


def kill(gateway):
    os.kill(int(gateway.with_suffix(".pid").read_text()), signal.SIGKILL)


@pytest.fixture
def no_batches(monkeypatch):
    monkeypatch.setattr(runner, "_BEAT_SECONDS", 600)
    monkeypatch.setattr(recorder, "_BATCH_SECONDS", 600)


def committed(project):
    with contextlib.closing(sqlite3.connect(project.private("journal.sqlite3"))) as database:
        return [tool for (tool,) in database.execute("SELECT tool FROM calls ORDER BY rowid")]


def left_behind(project, text):
    path = project.state() / "sent" / "1-dead"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def calls_of(journal):
    record = journal.record(journal.runs()[0].id)
    return record.status, [(call.tool, call.status, call.arguments) for call in record.calls]


@pytest.mark.slow
@pytest.mark.parametrize("by", ["a direct tool", "a script"])
async def test_a_read_that_was_never_committed_is_on_record_after_kill_9(
    project, journal, never_commits, by
):
    words = [*flags(mock_options(project)), "--direct", "*"]
    async with over_stdio(words, python=str(never_commits)) as client:
        await run(client, "1")
        asking = asyncio.create_task(
            run(client, f"{MOCK}await mock.sleep(seconds=200)")
            if by == "a script"
            else client.call_tool("mock__sleep", {"seconds": 200})
        )
        await until(lambda: received(project), 120)
        kill(never_commits)
        with pytest.raises(MCPError):
            await asking
    assert committed(project) == []
    assert calls_of(journal) == ("interrupted", [("mock__sleep", "unknown", {"seconds": 200})])
    assert not any(project.private("sent").iterdir())


@pytest.mark.slow
async def test_direct_writes_that_were_never_committed_keep_their_results_after_kill_9(
    project, journal, never_commits
):
    words = [*flags(mock_options(project)), "--direct", "*"]
    async with over_stdio(words, python=str(never_commits)) as client:
        await run(client, "1")
        await client.call_tool("mock__append", {"item": "a"})
        asking = asyncio.create_task(client.call_tool("mock__append", {"item": "never answer"}))
        await until(lambda: len(received(project)) == 2, 120)
        kill(never_commits)
        with pytest.raises(MCPError):
            await asking
    assert committed(project) == []
    assert calls_of(journal) == (
        "interrupted",
        [("mock__append", "unknown", {"item": "never answer"})],
    )
    answered = journal.record(journal.runs()[1].id)
    assert [(call.status, call.arguments) for call in answered.calls] == [("ok", {"item": "a"})]
    assert journal.result(answered.id, 1) == {"count": 1}


async def test_a_script_s_write_is_committed_before_it_is_sent_with_the_reads_before_it(
    no_batches, bench, project
):
    code = f"{MOCK}await mock.echo()\nawait mock.append(item='never answer')"
    await bench.start(RunRequest(code))
    await until(lambda: len(received(project)) == 2)
    assert committed(project) == ["mock__echo", "mock__append"]


async def test_a_slow_read_is_committed_while_it_waits_and_the_file_is_emptied(bench, project):
    await bench.start(RunRequest(f"{MOCK}await mock.sleep(seconds=200)"))
    await until(lambda: received(project) and committed(project))
    [file] = project.private("sent").iterdir()
    await until(lambda: file.read_bytes().startswith(b"\0"))
    assert file.stat().st_mode & 0o077 == 0
    await bench.close()
    assert not file.exists()


async def test_a_read_too_large_for_the_file_is_committed_before_it_is_sent(
    no_batches, bench, project
):
    code = f"{MOCK}await mock.echo(text='a' * 70_000)\nwhile True: pass"
    await bench.start(RunRequest(code))
    await until(lambda: received(project))
    assert committed(project) == ["mock__echo"]


@pytest.mark.parametrize(("tool", "status"), [("mock__echo", "unknown"), ("mock__append", "ok")])
async def test_a_call_outlives_a_process_that_ends_while_the_journal_is_locked(
    no_batches, bench, project, journal, monkeypatch, tool, status
):
    monkeypatch.setattr(runner, "LOCK_SECONDS", 0)
    monkeypatch.setattr(recorder, "_END_SECONDS", 0)
    await bench.run("1")
    with locked(project):
        reply = await bench.dispatch("call_tool", {"name": tool, "arguments": {"item": "a"}})
        await bench.close()
    assert "not in the journal yet" in reply.text
    assert calls_of(journal) == ("interrupted", [(tool, status, {"item": "a"})])


async def test_no_lone_write_is_sent_once_a_save_has_met_the_lock(
    no_batches, bench, project, monkeypatch
):
    monkeypatch.setattr(recorder, "LOCK_SECONDS", 0)
    monkeypatch.setattr(recorder, "_END_SECONDS", 0)
    await bench.run("1")
    with locked(project):
        for item in "ab":
            asked = {"name": "mock__append", "arguments": {"item": item}}
            reply = await bench.dispatch("call_tool", asked)
    assert reply.is_error and "Not sent" in reply.text
    assert received(project) == [("append", {"item": "a"})]


@pytest.mark.parametrize("before", ["", "not JSON\n", '{"version":1}\n', "[]\n"])
@pytest.mark.parametrize("after", ["", "\0" + VERSION_1.replace("aa", "bb"), VERSION_1[:50]])
def test_version_1_is_read_whatever_lies_around_it(project, journal, before, after):
    path = left_behind(project, before + VERSION_1 + VERSION_1 + after)
    assert [(run.id, run.title, run.call_count) for run in journal.runs()] == [
        ("00000000aa", "mock__echo", 1)
    ]
    assert calls_of(journal) == ("interrupted", [("mock__echo", "unknown", {"n": 1})])
    assert not path.exists()


@pytest.mark.parametrize(
    "files",
    [
        [VERSION_2_WRITE + VERSION_2_RESULT],
        [VERSION_2_WRITE, VERSION_2_RESULT],  # The run was marked as interrupted in between.
        [VERSION_2_WRITE + VERSION_2_RESULT, VERSION_2_WRITE],
    ],
)
def test_version_2_gives_a_write_its_result_and_never_takes_one_away(project, journal, files):
    for text in files:
        left_behind(project, text)
        [summary] = journal.runs()
    assert calls_of(journal) == ("interrupted", [("mock__append", "ok", {"item": "a"})])
    assert journal.record(summary.id).calls[0].error is None
    assert journal.raw_result(summary.id, 1) == {"content": []}


def test_a_call_is_added_to_a_run_that_was_marked_as_interrupted_without_it(project, journal):
    left_behind(project, VERSION_1)
    assert journal.runs()[0].call_count == 1
    second = json.loads(VERSION_1) | {"run": None, "body": None}
    second["call"][0] = 2
    left_behind(project, json.dumps(second) + "\n")
    assert calls_of(journal) == ("interrupted", [("mock__echo", "unknown", {"n": 1})] * 2)
    assert journal.runs()[0].call_count == 2


def test_a_file_is_kept_while_the_journal_is_locked_or_if_it_is_newer(project, journal):
    journal.verify()
    path = left_behind(project, VERSION_1)
    with locked(project):
        assert journal.runs() == [] and path.exists()
    path.write_text(VERSION_1.replace('"version":1', '"version":3'))
    assert journal.runs() == [] and path.exists()
