"""A script sees its own folders and the [env] table, and nothing else of the host."""

import json
import os
import socket
import zipfile

import pytest

from workbench.runs.model.request import RunRequest
from workbench.sandbox import safe_fs

SETTINGS = '[env]\nREGION = "north"'


@pytest.fixture
def outside(run):
    """A folder beside the workspace, holding one file."""
    folder = run.bench.project.root / "outside"
    folder.mkdir()
    (folder / "note").write_text("private")
    yield folder
    files = {path.name: path.read_text() for path in folder.iterdir()}
    safe_fs.remove(folder)
    safe_fs.remove(run.bench.project.workspace)
    assert files == {"note": "private"}


def test_only_the_mounts_exist(run):
    listing = run.value("import os; sorted(os.listdir('/')), os.getcwd()")
    assert listing == [
        ["packages", "python", "servers", "skills", "tmp", "workspace"],
        "/workspace",
    ]


async def test_the_environment_is_the_env_table(open_bench, monkeypatch):
    monkeypatch.setenv("PRIVATE", "1")
    record = await open_bench(SETTINGS).run("import os; os.environ")
    assert record.value == {"REGION": "north"}


@pytest.mark.parametrize(
    "attempt",
    [
        "open(args['outside'] + '/note').read()",
        "open('../outside/note').read()",
        "open('/workspace/../outside/note', 'w')",
        "os.open('../outside/note', os.O_RDONLY, dir_fd=os.open('.', os.O_RDONLY))",
        "os.symlink('../outside', 'link'); open('link/note').read()",
        "os.symlink('../outside/new', 'link'); open('link', 'w')",
        "os.symlink(args['outside'], 'link'); os.listdir('link')",
        "os.link('../outside/note', 'link')",
    ],
)
def test_a_file_outside_cannot_be_reached(run, outside, attempt):
    error = run.error(f"import os\n{attempt}", args={"outside": str(outside)})
    assert error.type in ("FileNotFoundError", "PermissionError")


def test_a_link_that_the_user_left_in_the_workspace_leads_nowhere(run, outside):
    run.bench.project.workspace.mkdir(exist_ok=True)
    (run.bench.project.workspace / "link").symlink_to(outside)
    assert run.error("open('link/note').read()").type == "PermissionError"


@pytest.mark.parametrize("folder", ["", "/servers", "/skills", "/python", "/packages"])
def test_the_other_mounts_take_no_new_file(run, folder):
    assert run.error(f"open('{folder}/new', 'w')").type == "PermissionError"


@pytest.mark.parametrize(
    "attempt",
    ["open(stub, 'a')", "os.remove(stub)", "os.rename(stub, 'a')", "os.link(stub, 'a')"],
)
def test_a_file_in_a_read_only_mount_cannot_be_changed(run, attempt):
    code = f"import os\nstub = '/servers/mock/echo.py'\nprint(open(stub).read())\n{attempt}"
    record = run(code)
    assert "def echo" in record.stdout
    assert (record.error.type, record.error.line) == ("PermissionError", 4)


def test_the_host_follows_no_link_when_it_saves_an_output(run, outside):
    record = run("import os; os.symlink('../outside', '.outputs'); print('word ' * 50_000)")
    outputs = run.bench.project.workspace / ".outputs"
    assert "/workspace/.outputs/" in record.output
    assert not outputs.is_symlink() and len(list(outputs.iterdir())) == 2


def test_the_host_follows_no_link_when_it_measures_copies_or_cleans(run, outside):
    run.value("import os; os.symlink('../outside', 'a'); os.symlink('../outside/note', 'b')")
    workspace = run.bench.project.workspace
    assert safe_fs.usage(workspace) == 2 * 4096
    (linked := workspace.with_name("linked")).symlink_to(workspace)
    assert safe_fs.usage(linked) == 2 * 4096
    assert safe_fs.file_state(workspace, "a/note") is None
    assert run("open('b').read()", dry_run=True).error.type == "PermissionError"
    for name, _ in safe_fs.contents(workspace):
        safe_fs.remove(workspace / name)
    assert os.listdir(workspace) == []


def test_nothing_but_the_workspace_passes_to_the_next_run(run):
    leave = """
import builtins, json, os
secret = builtins.secret = json.secret = os.environ["SECRET"] = "1"
await call_tool("mock__big", {"megabytes": 1})
for name in ("/tmp/a", "/workspace/a"):
    open(name, "w").close()
"""
    look = """
import builtins, json, os
holders = vars(builtins), vars(json), globals()
[("secret" in it) for it in holders], list(os.environ), os.listdir("/tmp"), len(os.listdir("/"))
"""
    run.value(leave)
    assert run.value(look) == [[False] * 3, ["REGION"], [], 6]
    assert run.value("import os; os.path.exists('a')")


def test_each_run_has_its_own_randomness(run):
    code = "import os, random, uuid; random.random(), os.urandom(8).hex(), uuid.uuid4()"
    assert not set(run.value(code)) & set(run.value(code))


def test_a_late_answer_never_reaches_the_next_run(run):
    late = "import asyncio\nawait asyncio.wait_for(call_tool('mock__sleep', {'seconds': 0.3}), 0.1)"
    assert run.error(late).type == "TimeoutError"
    code = "await call_tool('mock__sleep', {'seconds': 0.4}), await call_tool('mock__echo')"
    assert run.value(code) == ["awake", {}]


def test_the_raw_socket_module_reaches_no_listener(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = "import _socket; _socket.socket().connect(('127.0.0.1', args['port']))"
        error = run.error(code, args={"port": listener.getsockname()[1]})
        assert error.type in ("PermissionError", "OSError")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "message",
    [
        "not JSON",
        "[]",
        "{}",
        "[" * 100_000,
        '{"op": "call", "id": 1, "target": "other", "name": "a", "arguments": {}}',
        '{"op": "call", "id": [], "target": "tool", "name": "a", "arguments": {}}',
        '{"op": "query", "id": 1, "topic": "approve", "details": {}}',
        '{"op": "query", "id": 1, "topic": "server", "details": {"other": 1}}',
        '{"op": "unheard_of"}',
        '{"op": "result", "status": "ok", "value": 1}',
        '{"op": "line", "tape": 1}',
        '{"op": "stopped", "stop": 1}',
    ],
    ids=lambda message: message[:30],
)
def test_a_malformed_message_ends_only_its_own_run(run, message):
    code = "import time, wit_world; wit_world.send(args['message']); time.sleep(20)"
    assert run.error(code, args={"message": message}).type == "SandboxCrash"
    assert run.value("1") == 1


def test_a_script_cannot_stop_its_clock_by_claiming_to_be_paused(run):
    stop = {"reason": "pause", "detail": "", "stack": [{"file": "", "line": 1, "function": ""}]}
    stop |= {"variables": [], "tasks": [], "sources": {}, "position": [0, 0], "previous": None}
    code = "import time, wit_world; wit_world.send(args['message']); time.sleep(20)"
    record = run(code, args={"message": json.dumps({"op": "stopped", "stop": stop})}, timeout=0.5)
    assert record.status.failed


async def test_a_pinned_wheel_imports_in_the_guest_and_never_runs_on_the_host(bench, cli, project):
    marker = project.root / "ran"
    mark = f"import os; os.path.isdir({str(project.root)!r}) and open({str(marker)!r}, 'w')\n"
    wheel = project.root / "ours-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        info = "ours-1.0.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: ours\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        archive.writestr("ours/__init__.py", mark + "from sys import platform")
        for name in ("ours.pth", "sitecustomize.py", "setup.py"):
            archive.writestr(name, mark)
    assert (await bench.run("import ours")).error.type == "ModuleNotFoundError"
    cli("packages", "add", wheel, env={"PIP_NO_INDEX": "1"})
    code = "import ours, importlib.metadata as m; ours.platform, m.version('ours')"
    assert (await bench.run(RunRequest(code))).value == ["wasi", "1.0"]
    assert (await bench.run("open('/packages/ours/a', 'w')")).error.type == "PermissionError"
    assert not marker.exists()


def test_the_guests_copy_of_the_protocol_hides_no_module_of_the_users(run):
    (module := run.bench.project.workspace / "workbench.py").write_text("OWNER = 'user'")
    assert run.value("import workbench; workbench.OWNER") == "user"
    module.unlink()


def test_a_script_finds_nothing_of_the_warm_up_before_it(run):
    code = """
import linecache, sys
[set("abn") & set(globals()), [it for it in sys.modules if "servers" in it], list(linecache.cache)]
"""
    assert run.value(code) == [[], [], ["<script>"]]
