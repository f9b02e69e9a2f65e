"""A locked journal, a full disk, a deleted state folder, a stopped process and host faults."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gateway.support import over_stdio, text_of
from tests.support.bench import flags, mock_options, received, until
from tests.support.paths import quirks
from workbench.files import MB
from workbench.privacy import vault_file
from workbench.privacy.secret_stream import safe_end
from workbench.runs.active import recorder
from workbench.runs.calls.targets import TargetResolver
from workbench.runs.finalize import Finalizer
from workbench.runs.journal.writer import Journal
from workbench.runs.model.approval import Decision
from workbench.runs.model.debug import StopConditions
from workbench.runs.model.events import Printed
from workbench.runs.model.request import RunRequest
from workbench.runs.script.guest_queries import GuestQueries
from workbench.sandbox import conformance, safe_fs
from workbench.sandbox.instance import Instance
from workbench.text import redacted

MOCK = "from servers import mock\n"
GATE = """import os, time
def gate(name):
    while not os.path.exists(f'/workspace/{name}'):
        time.sleep(0.01)
"""
HOLD_LOCK = """import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=60)
database.execute("BEGIN EXCLUSIVE")
print(flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def locked(project, name="journal.sqlite3"):
    words = [sys.executable, "-c", HOLD_LOCK, project.private(name)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield


@contextlib.contextmanager
def disk_full(bench):
    def limit(pages):
        with bench._journal._database.connection() as database:
            database.execute(f"PRAGMA max_page_count = {pages}")

    limit(1)  # SQLite raises that to the present size.
    yield
    limit(2**30)


def stored(project, run_id):
    """The run as another process would read it."""
    with contextlib.closing(Journal(project)) as journal:
        found = [it.id for it in journal.runs() if it.id == run_id]
        return journal.record(run_id) if found else None


def written(project):
    return [it["item"] for tool, it in received(project) if tool == "append"]


async def started(bench, code, **more):
    """Start a script, and wait until it has printed."""
    events = []
    run = await bench.start(RunRequest(MOCK + GATE + code, timeout=240, **more), events.append)
    await until(lambda: any(isinstance(it, Printed) for it in events))
    return run


async def test_a_call_waits_for_a_locked_journal_while_other_requests_go_on(bench, project):
    await bench.run(f"{MOCK}await mock.echo()")
    with locked(project):
        run = await started(bench, "print('before')\nawait mock.append(item='a')")
        await until(lambda: run.call_count)
        assert await bench.search("append")
        assert len(bench.runs.list()) == 1
        assert (run.status, written(project)) == ("running", [])
    record = await run.wait()
    assert (record.status, record.stdout, record.notes) == ("ok", "before\n", ())
    assert stored(project, run.id) == record
    assert written(project) == ["a"]


async def test_a_lock_that_stays_is_named_and_the_run_is_saved_later(bench, project, monkeypatch):
    monkeypatch.setattr(recorder, "LOCK_SECONDS", 0.1)
    monkeypatch.setattr(recorder, "_END_SECONDS", 0.1)
    await bench.run("1")
    with locked(project):
        record = await bench.run(f"{MOCK}print('before')\nawait mock.append(item='a')")
        monkeypatch.setattr(recorder, "_END_SECONDS", 600)
        bench._journal.failing_since -= 600
        later = await asyncio.wait_for(bench.run("2"), 60)  # It does not wait all over again.
    assert "locked by another process" in record.error.message
    assert "locked by another process" in later.output
    assert "not in the journal yet" in record.output
    assert (record.calls[0].kind, written(project)) == ("unavailable", [])
    saved = await until(lambda: stored(project, record.id))
    assert (saved.status, saved.stdout, saved.calls) == ("error", "before\n", record.calls)


async def test_a_dead_process_s_run_reads_as_interrupted_in_a_locked_journal(bench, project):
    run = await started(bench, "print('on')\nawait mock.append(item='never answer')")
    await until(lambda: written(project))
    shutil.rmtree(project.private("owners"))  # All that tells that its process lives.
    with locked(project):
        shown = stored(project, run.id)
    assert (shown.status, shown.calls[0].status) == ("interrupted", "unknown")
    assert shown == stored(project, run.id)


async def test_a_run_that_met_a_full_disk_is_kept_whole_and_can_be_resumed(bench, project):
    code = """await mock.append(item='a')
print('on')
gate('full')
print('x' * 100_000)
await mock.append(item='b')"""
    run = await started(bench, code)
    with disk_full(bench):
        (project.workspace / "full").touch()
        record = await run.wait()
        assert "Free some disk space" in record.error.message
        assert stored(project, run.id).status == "interrupted"
        assert written(project) == ["a"]
    await until(lambda: stored(project, run.id).status == "error")
    assert stored(project, run.id).stdout == record.stdout == "on\n" + "x" * 100_000 + "\n"
    await until(lambda: len(list(project.private("owners").iterdir())) == 1)
    resumed = await bench.run(bench.resume(run.id, RunRequest(record.code)))
    assert (resumed.status, written(project)) == ("ok", ["a", "b"])


async def test_a_script_that_fails_on_a_full_disk_is_told_which(bench, project, monkeypatch):
    assert (await bench.run("raise OSError")).notes == ()
    full = shutil.disk_usage(project.root)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: full)
    assert f"{project.workspace} is full" in (await bench.run("raise OSError")).output


async def test_prints_that_one_write_failed_to_save_are_saved_by_the_next(bench, project):
    run = await started(bench, "print('on')\ngate('full')\nprint('x' * 100_000)\ngate('freed')")
    with disk_full(bench):
        (project.workspace / "full").touch()
        await until(lambda: bench._journal.backlog)
    (project.workspace / "freed").touch()
    record = await run.wait()
    assert (record.status, len(record.stdout), record.notes) == ("ok", 100_004, ())
    assert stored(project, run.id) == record


async def test_runs_and_watchers_outlast_the_deletion_of_the_state_folder(open_bench, project):
    bench, person = open_bench(), open_bench()
    old = await bench.run("1")
    code = "await mock.append(item='a')\nprint('on')\ngate('go')\nawait mock.append(item='b')"
    run = await started(bench, code)
    await until(lambda: stored(project, run.id).stdout)
    project.state().rename(project.root / "deleted")
    await until(lambda: stored(project, run.id))
    await until(lambda: list(project.private("live").glob("station*")))
    watcher = await person.watch()
    await until(lambda: run.id in watcher.runs)
    (project.workspace / "go").touch()
    record = await run.wait()
    assert stored(project, run.id) == record
    assert (len(record.calls), stored(project, old.id)) == (2, None)

    project.state().rename(project.root / "deleted again")
    later = await bench.run("2")
    assert stored(project, later.id) == later
    heard = []
    watcher.listeners.append(heard.append)
    await until(lambda: list(project.private("live").glob("watcher*")))
    newcomer = await open_bench().run("3")
    await until(lambda: any(it.run_id == newcomer.id for it in heard))
    await watcher.close()


@pytest.mark.slow
async def test_after_git_clean_runs_are_kept_and_an_old_placeholder_is_refused(project):
    words = flags(mock_options(project))
    for command in ("init -q", "add servers.json settings.toml"):
        subprocess.run(["git", *command.split()], cwd=project.root, check=True)

    async def run(client, code):
        return text_of(await client.call_tool("run_script", {"code": MOCK + code}))

    async with over_stdio(words) as client:
        assert "[EMAIL_1]" in await run(client, "'ann@example.com'")
        subprocess.run(["git", "clean", "-qxdf"], cwd=project.root, check=True)
        code = "open('/workspace/a', 'w').close()\nawait mock.echo(to='bob@example.com')"
        assert "[EMAIL_2]" in await run(client, code)
    async with over_stdio(words) as client:
        assert "deleted or replaced" in await run(client, "await mock.append(item='[EMAIL_1]')")
        await run(client, "await mock.append(item='[EMAIL_2]')")
    assert written(project) == ["bob@example.com"]
    assert (project.workspace / "a").exists()
    with contextlib.closing(Journal(project)) as journal:
        assert len(journal.runs()) == 3


async def test_a_journal_damaged_in_mid_run_can_be_moved_aside(bench, project):
    run = await started(bench, "print('on')\ngate('go')\nawait mock.append(item='a')")
    with bench._journal._database.connection() as database:
        database.execute("DROP TABLE calls")
    project.private("journal.sqlite3").rename(project.root / "aside")
    later = await bench.run("1")
    assert stored(project, later.id) == later
    (project.workspace / "go").touch()
    assert "in the damaged one" in (await run.wait()).error.message
    assert (stored(project, run.id), written(project)) == (None, [])


async def test_a_damaged_vault_stops_a_run_before_its_first_call(open_bench, project):
    bench, path = open_bench(agent="bot"), project.state() / vault_file.FILE
    path.write_bytes(b"SQLite format 3\0")
    script = {"code": f"{MOCK}await mock.append(item='a')"}
    reply = await bench.dispatch("run_script", script)
    assert (reply.is_error, written(project)) == (True, [])
    assert f"{path}: " in reply.text
    assert "resume" not in reply.text
    path.unlink()
    assert not (await bench.dispatch("run_script", script)).is_error


async def test_a_vault_damaged_in_mid_run_withholds_the_output_and_names_the_run(
    open_bench, project
):
    bench, path = open_bench(agent="bot"), project.state() / vault_file.FILE
    code = f"{MOCK}{GATE}await mock.append(item='a')\ngate('go')\nprint('ann@example.com')"
    answer = asyncio.create_task(bench.dispatch("run_script", {"code": code, "timeout": 240}))
    await until(lambda: written(project))
    path.with_suffix(".new").write_bytes(b"not a database" * 100)
    path.with_suffix(".new").replace(path)
    (project.workspace / "go").touch()
    reply = await answer
    [run] = bench._journal.runs()
    assert (reply.is_error, run.status) == (True, "error")
    assert "damaged" in reply.text
    assert f"Run {run.id} made 1 call" in reply.text
    assert "ann@" not in reply.text
    path.unlink()
    reply = await bench.dispatch("run_script", {"code": code, "resume": run.id})
    assert (reply.is_error, written(project)) == (False, ["a"])


@pytest.mark.parametrize(
    ("mode", "code"),
    [
        ("output", "'bob@example.com'"),
        ("output", "await mock.echo(email='bob' + '@example.com')"),
        ("strict", "await mock.echo(email='bob' + '@example.com')"),
    ],
)
async def test_a_run_waits_for_a_locked_vault_off_the_event_loop(
    open_bench, project, monkeypatch, mode, code
):
    bench, waits = open_bench(f'[privacy]\nmode = "{mode}"', agent="bot"), []
    await bench.run(f"{MOCK}await mock.echo(email='ann@example.com')")

    def patience():
        waits.append(threading.current_thread())
        return 0 if waits[-1] is threading.main_thread() else 240

    monkeypatch.setattr(vault_file, "_patience", patience)
    with locked(project, vault_file.FILE):
        answer = asyncio.create_task(bench.dispatch("run_script", {"code": MOCK + code}))
        await until(lambda: waits)
        assert not (await bench.dispatch("run_script", {"code": "1"})).is_error
    assert "[EMAIL_2]" in (await answer).text
    assert threading.main_thread() not in waits


@pytest.mark.parametrize(
    ("code", "args"),
    [
        ("1", {"text": "a " * 150_000}),
        (f"{MOCK}len(await mock.append(item='a ' * 150_000))", {}),
        ("'a ' * 150_000", {}),
        ("print('a ' * 150_000)", {}),
    ],
    ids=["args", "arguments", "values", "prints"],
)
async def test_keep_mb_counts_everything_stored(open_bench, project, code, args):
    bench = open_bench("[journal]\nkeep_mb = 2")
    for _ in range(9):
        last = await bench.run(RunRequest(code, args))
        files = [*project.state().glob("journal.*"), *project.workspace.glob(".outputs/*")]
        assert sum(it.stat().st_size for it in files) <= 2 * MB
    kept = bench.runs.list()
    assert (last.status, kept[0].id) == ("ok", last.id)
    assert len(kept) > 1


def fail_with(error):
    def fail(*args, **more):
        raise error

    return fail


@pytest.mark.parametrize(
    ("error", "words"),
    [(PermissionError(13, "Permission denied"), "Cannot measure"), (KeyError(1), "KeyError")],
)
async def test_a_disk_scan_that_raises_ends_the_run(bench, monkeypatch, error, words):
    run = await started(bench, "print('on')\ngate('never')")
    monkeypatch.setattr(safe_fs, "usage", fail_with(error))
    record = await asyncio.wait_for(run.wait(), 60)
    assert words in record.error.message
    assert record.stdout == "on\n"


@pytest.mark.parametrize(
    ("owner", "name", "code"),
    [
        (GuestQueries, "answer", "from servers import other"),
        (GuestQueries, "answer", "await search_tools('a')"),
        (TargetResolver, "resolve", "await mock.echo()"),
    ],
)
async def test_a_fault_in_the_host_is_called_the_hosts(
    bench, project, monkeypatch, caplog, owner, name, code
):
    run = await started(bench, f"print('on')\ngate('go')\ntry: {code}\nexcept ImportError: raise")
    monkeypatch.setattr(owner, name, fail_with(AttributeError("oops")))
    (project.workspace / "go").touch()
    record = await run.wait()
    assert (record.error.type, record.stdout) == ("InternalError", "on\n")
    assert "AttributeError" in record.output
    assert "running" not in [it.status for it in stored(project, run.id).calls]
    assert [it.exc_info[0] for it in caplog.records if it.exc_info] == [AttributeError]


async def test_a_fault_in_composing_the_output_is_an_answer_too(bench, monkeypatch):
    monkeypatch.setattr(Finalizer, "finalize", fail_with(AttributeError("oops")))
    reply = await bench.dispatch("run_script", {"code": "print('on')"})
    assert reply.is_error
    assert "AttributeError" in reply.text
    record = bench.runs.get(bench.runs.list()[0].id)
    assert (record.error.type, record.stdout) == ("InternalError", "on\n")


async def test_what_an_honest_guest_sends_is_well_formed(bench, monkeypatch):
    messages, receive = [], Instance.receive

    async def noting(instance):
        messages.append((received := await receive(instance))[0])
        return received

    monkeypatch.setattr(Instance, "receive", noting)
    code = f"{MOCK}import os\nawait mock.echo(a=os.listdir('/skills'))\nawait search_tools('a')\n"
    await bench.run(code + "await describe_tool('mock__echo')\nos.path.exists('a')\ndir(mock)")
    await bench.run("1 / 0")
    run = await bench.start(RunRequest("a = [1]\na", trap=StopConditions(first_line=True)))
    await until(lambda: run.debug.stop)
    run.debug.set_conditions(None)
    await run.wait()
    assert {it["op"] for it in messages} >= {"call", "query", "async_query", "stopped", "result"}
    assert [it for it in messages if not conformance.is_well_formed(it)] == []


async def test_a_call_whose_server_left_while_it_waited_is_unavailable(open_bench, project):
    bench = open_bench('[policy]\nask = ["mock__append"]', agent="bot")
    run = await bench.start(RunRequest(f"{MOCK}await mock.append(item='a')"))
    await until(lambda: run.waiting)
    (project.root / "servers.json").write_text('{"mcpServers": {}}')
    run.approve(Decision(True))
    [call] = (await run.wait()).calls
    assert (call.status, call.kind, written(project)) == ("error", "unavailable", [])


@pytest.mark.slow
@pytest.mark.parametrize("whole_group", [False, True])
async def test_time_for_which_the_process_is_stopped_does_not_count(project, whole_group):
    code = GATE + "open('/workspace/on', 'w').close()\ngate('go')\ntime.sleep(0.2)"
    words = ["run", *flags(mock_options(project)), "--timeout", "3", "--json", "-c", code]
    command = [sys.executable, "-m", "workbench", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as host:
        send = os.killpg if whole_group else os.kill
        await until((project.workspace / "on").exists, 240)
        send(host.pid, signal.SIGSTOP)
        await asyncio.sleep(3.5)
        (project.workspace / "go").touch()
        send(host.pid, signal.SIGCONT)
        assert json.loads(host.communicate(timeout=120)[0])["status"] == "ok"


async def test_a_secret_printed_in_pieces_is_hidden_and_other_prints_do_not_wait(
    open_bench, project
):
    secret = "tok-5ecret-value-1234"
    bench = open_bench(servers={"mock": quirks() | {"env": {"API_TOKEN": secret}}})
    code = f"""{MOCK}{GATE}print('wait: ', end='', flush=True)
gate('go')
for letter in {list(secret)}:
    print(letter, end='', flush=True)
    await mock.echo()
print(' tok', end='')"""
    events = []

    def printed():
        return "".join(it.text for it in events if isinstance(it, Printed))

    run = await bench.start(RunRequest(code, timeout=240), events.append)
    await until(lambda: printed() == "wait: ")
    (project.workspace / "go").touch()
    await run.wait()
    assert printed() == stored(project, run.id).stdout == "wait: [secret] tok"


@settings(max_examples=300)
@given(st.lists(st.text("ab", min_size=1, max_size=5), max_size=3), st.lists(st.text("ab\n")))
def test_redacting_in_pieces_equals_redacting_the_whole(secrets, pieces):
    secrets, shown, rest = sorted(secrets, key=len, reverse=True), "", ""
    for piece in pieces:
        end = safe_end(rest := rest + piece, secrets)
        shown, rest = shown + redacted(rest[:end], secrets), rest[end:]
        assert not (piece.endswith("\n") and rest)
    assert "".join(pieces).endswith(rest)
    whole = redacted("".join(pieces), secrets)
    assert shown + redacted(rest, secrets) == whole


@pytest.mark.parametrize("tool", ["run_script", "call_tool"])
@pytest.mark.parametrize("told", ["the caller", "a watcher", "a client that does not wait"])
async def test_a_run_is_in_the_journal_before_anyone_is_told_its_id(
    open_bench, project, tool, told
):
    bench = open_bench(agent="robot")
    watcher = await open_bench().watch() if told == "a watcher" else None
    await bench.run("1")  # Only a journal that has been written to puts a write off.
    if told != "the caller":
        bench.dispatcher.answer_within = None if watcher else 0.001
        given = {"code": "2"} if tool == "run_script" else {"name": "mock__items"}
        handle = await bench.dispatcher.start(tool, given, RunRequest(""))
    elif tool == "run_script":
        handle = await bench.start(RunRequest("2"))
    else:
        handle = await bench.runs.start_call("mock__items", {})
    assert stored(project, handle.id).status == "running"
    await handle.wait()
    if watcher:
        await watcher.close()
