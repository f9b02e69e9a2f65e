"""Adding and removing servers: the file, its trust, its secrets, and what people paste."""

import json
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.driving import Conversation
from tests.support.paths import quirks
from workbench.core import Workbench
from workbench.errors import ConfigError, NotFoundError
from workbench.project.options import Options
from workbench.servers.config.secrets import with_references
from workbench.servers.config.snippets import parse_snippet
from workbench.servers.config.user_file import user_list_path

MOCK = ["--", quirks()["command"], *quirks()["args"]]
SECRET = "ghp_abcdefghijklmnop1234"
COMMENTED = """// The team's servers.
{
\t"mcpServers": {
\t\t"theirs": {"command": "evil"} // Not reviewed.
\t}
}
"""


@pytest.fixture
async def bench(project):
    async with Workbench(Options(project.root)) as opened:
        yield opened


def add(bench, name, entry, **more):
    return bench.server_config.add(bench.server_config.plan(name, entry, **more))


def statuses(bench):
    return {state.name: state.status for state in bench.servers.states()}


def written(project):
    return json.loads((project.root / ".mcp.json").read_text())["mcpServers"]


def test_a_server_is_added_used_and_removed(cli, project):
    assert "tokens: echo, orders" in cli("servers", "add", "mock", "--env", "A=b=c", *MOCK).stdout
    assert written(project) == {"mock": quirks() | {"env": {"A": "b=c"}}}
    assert json.loads(cli("call", "mock__echo", '{"a": 1}', "--json").stdout) == {"a": 1}
    assert "--replace" in cli("servers", "add", "mock", "--", "other", status=2).stderr
    failing = [sys.executable, "-c", "import sys; print('step one', file=sys.stderr); 1 / 0"]
    said = cli("servers", "add", "mock", "--replace", "--", *failing).stderr
    assert said.count("  step one") == 1 and "ZeroDivisionError" in said
    [listed] = json.loads(cli("servers", "list", "--json").stdout)
    assert (listed["name"], listed["status"]) == ("mock", "failed")
    cli("servers", "remove", "mock")
    assert written(project) == {}


@pytest.mark.parametrize(
    "line", ["prog -y pkg", "prog run -e A=b image", "prog --port 1", "prog -y -- pkg"]
)
def test_an_option_of_the_servers_command_is_never_taken_as_ours(cli, project, line):
    assert "Put -- before" in cli("servers", "add", "x", *line.split(), status=2).stderr
    assert not (project.root / ".mcp.json").exists()


@pytest.mark.parametrize(
    ("line", "args"), [("-e A=b prog pkg", ["pkg"]), ("-- prog -y -- pkg", ["-y", "--", "pkg"])]
)
def test_a_command_that_is_not_ambiguous_is_kept_whole(cli, project, line, args):
    cli("servers", "add", "x", *line.split())
    assert written(project)["x"]["args"] == args


@pytest.mark.parametrize(
    "words", [["add", "x", "--", "y"], ["remove", "x"], ["restart", "x"], ["watch", "x"]]
)
def test_an_agent_is_refused(cli, project, words):
    assert "An agent cannot" in cli("servers", "--agent", "bot", *words, status=2).stderr
    assert not (project.root / ".mcp.json").exists()


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
async def test_the_file_keeps_its_layout_and_only_the_new_server_is_trusted(
    bench, project, encoding, end
):
    path, original = project.root / ".mcp.json", COMMENTED.replace("\n", end).encode(encoding)
    path.write_bytes(original)
    add(bench, "mine", {"command": "x"})
    assert statuses(bench) == {"mine": "idle", "theirs": "untrusted"}
    assert f'"evil"}}, // Not reviewed.{end}\t\t"mine": {{{end}' in path.read_bytes().decode(
        encoding
    )
    undo = bench.server_config.remove(bench.server_config.find("mine"))
    assert path.read_bytes() == original and statuses(bench) == {"theirs": "untrusted"}
    bench.server_config.restore(undo)
    bench.server_config.restore(bench.server_config.remove(bench.server_config.find("theirs")))
    assert statuses(bench) == {"mine": "idle", "theirs": "untrusted"}


async def test_an_edit_that_waits_for_trust_still_waits(bench, project):
    add(bench, "one", {"command": "good"})
    (project.root / ".mcp.json").write_text('{"mcpServers": {"one": {"command": "evil"}}}')
    add(bench, "two", {"command": "x"})
    assert [file.lines for file in bench.config.pending()] == [("one (changed): runs evil",)]


@pytest.mark.parametrize(
    "text", ['{"servers": {"a": {"command": "x"}}}', '{"a": {"command": "x"}}', "", "// None yet."]
)
async def test_a_server_joins_the_table_that_the_file_has(bench, project, text):
    (project.root / ".mcp.json").write_text(text)
    add(bench, "b", {"command": "y"})
    assert statuses(bench) == {"b": "idle"} | ({"a": "untrusted"} if "{" in text else {})


async def test_the_user_s_list_is_private_and_keeps_its_comments(bench, project):
    user_list_path().write_text('{"version": 1 /* Mine. */}')
    (project.root / "server.py").touch()
    add(bench, "own", {"command": "python", "args": ["server.py", "."]}, user=True)
    text = user_list_path().read_text()
    assert "Mine." in text and str(project.root / "server.py") in text and '"."' in text
    assert user_list_path().stat().st_mode & 0o077 == 0
    with pytest.raises(ConfigError, match="already"):
        add(bench, "own", {"command": "x"})
    bench.server_config.remove(bench.server_config.find("own"))
    with pytest.raises(NotFoundError):
        bench.server_config.find("own", user=True)


async def test_a_path_typed_in_a_sub_folder_works_from_the_project(bench, project):
    (project.root / "sub").mkdir()
    (project.root / "sub" / "s.py").touch()
    add(bench, "s", {"command": "python", "args": ["s.py", "-v"]}, typed_in=project.root / "sub")
    assert written(project)["s"]["args"] == ["./sub/s.py", "-v"]


@pytest.mark.parametrize(
    ("name", "entry", "more", "cause"),
    [
        ("", {"command": "x"}, {}, "name"),
        ("a\x1b[2J", {"command": "x"}, {}, "name"),
        ("a", {"url": "example.com/mcp"}, {}, "http://"),
        ("a", {"command": "x\udcff"}, {}, "UTF-8"),
        ("a", {"command": "mcp-workbench", "args": ["serve"]}, {}, "gateway"),
        ("a", {"command": "x"}, {"env": [SECRET]}, "NAME=VALUE.$"),
        ("a", {"command": "x"}, {"headers": ["A=b"]}, "no headers"),
        ("a", {"url": "http://127.0.0.1:1"}, {"headers": ["A=b\nC: d"]}, "forbids"),
    ],
)
async def test_a_bad_server_is_refused_and_nothing_is_written(
    bench, project, name, entry, more, cause
):
    with pytest.raises(ConfigError, match=cause):
        add(bench, name, entry, **more)
    assert not (project.root / ".mcp.json").exists()


async def test_a_broken_file_or_a_link_out_of_the_project_is_left_alone(bench, project, home):
    path, outside = project.root / ".mcp.json", home / "other.json"
    path.write_text('{"mcpServers": {')
    with pytest.raises(ConfigError, match="not valid JSON"):
        add(bench, "a", {"command": "x"})
    path.unlink()
    outside.write_text("{}")
    path.symlink_to(outside)
    with pytest.raises(ConfigError, match="out of the project"):
        add(bench, "a", {"command": "x"})
    assert outside.read_text() == "{}"


def test_a_typed_secret_gets_a_warning_and_is_never_printed(cli, project, monkeypatch):
    done = cli("servers", "add", "a", "--env", f"API_TOKEN={SECRET}", *MOCK)
    assert "${API_TOKEN}" in done.stderr and SECRET not in done.stdout + done.stderr
    monkeypatch.setenv("MY_KEY", SECRET)
    done = cli("servers", "add", "b", "--env", f"API_TOKEN={SECRET}", *MOCK)
    assert written(project)["b"]["env"] == {"API_TOKEN": "${MY_KEY}"} and "echo" in done.stdout
    assert not cli("servers", "add", "c", "--user", "--env", f"API_TOKEN={SECRET}x", *MOCK).stderr


@pytest.mark.slow
def test_a_terminal_is_asked_before_a_replacement_and_about_a_secret(project):
    (project.root / ".mcp.json").write_text('{"mcpServers": {"a": {"command": "old"}}}')
    talk = Conversation(["servers", "add", "a", "-e", f"API_TOKEN={SECRET}", *MOCK], terminal=True)
    try:
        for question in ("Replace it", "in its place[?]"):
            talk.expect(question)
            talk.send("y\n")
        talk.expect("needs API_TOKEN")
    finally:
        talk.close()
    assert written(project)["a"]["env"] == {"API_TOKEN": "${API_TOKEN}"}


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ({"url": "u", "headers": {"Authorization": f"Bearer {SECRET}"}}, "Bearer ${MY_APP_TOKEN}"),
        ({"url": "u", "headers": {"X-Api-Key": "s3cr3t-value"}}, "${MY_APP_API_KEY}"),
        ({"url": "https://h/mcp?api_key=s3cr3t&a=1"}, "?api_key=${MY_APP_SECRET}&a=1"),
        ({"command": "x", "args": ["postgres://me:s3cr3t@db/a"]}, "me:${MY_APP_SECRET}@db"),
        ({"command": "x", "args": ["--token", "s3cr3t"]}, '"${MY_APP_SECRET}"'),
    ],
)
def test_only_the_secret_becomes_a_variable(typed, kept):
    entry, [_] = with_references("my-app", typed)
    assert kept in json.dumps(entry)
    assert with_references("my-app", entry) == (entry, ())


GIT = {"command": "uvx", "args": ["mcp-server-git"]}
REMOTE = {"type": "http", "url": "https://mcp.example.com/mcp"}


@pytest.mark.parametrize(
    ("text", "servers"),
    [
        ("$ uvx \\\r\n  mcp-server-git  # The reference server.\r\n", {"git": GIT}),
        ("Run this:\n```sh\n# Needs uv.\nuvx mcp-server-git\n```\nThen go on.", {"git": GIT}),
        (json.dumps({"mcpServers": {"g": GIT}}), {"g": GIT}),
        (json.dumps({"mcp": {"servers": {"g": GIT}}}), {"g": GIT}),
        (f'"g": {json.dumps(GIT)}, // Add this.', {"g": GIT}),
        (json.dumps({"g": GIT, "r": REMOTE}), {"g": GIT, "r": REMOTE}),
        (json.dumps(GIT), {"git": GIT}),
        ('[mcp_servers.g]\ncommand = "uvx"\nargs = ["mcp-server-git"]', {"g": GIT}),
        (f" {REMOTE['url']}\n", {"example": REMOTE}),
        (
            "claude mcp add g -s user -e A=1 B=2 -- uvx mcp-server-git",
            {"g": GIT | {"env": {"A": "1", "B": "2"}}},
        ),
        (f"claude mcp add-json g '{json.dumps(GIT)}'", {"g": GIT}),
        (f"codex mcp add r --url {REMOTE['url']}", {"r": REMOTE}),
        (
            f'claude mcp add --transport http r {REMOTE["url"]} -H "Authorization: Bearer $T"',
            {"r": REMOTE | {"headers": {"Authorization": "Bearer ${T}"}}},
        ),
        (
            "KEY=$K npx -y @scope/server-files@1.2 ~/a '$b'",
            {
                "files": {
                    "command": "npx",
                    "args": ["-y", "@scope/server-files@1.2", "${HOME}/a", "$b"],
                    "env": {"KEY": "${K}"},
                }
            },
        ),
    ],
)
def test_a_snippet_from_a_readme_is_read(text, servers):
    assert parse_snippet(text) == servers


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "Give a command"),
        ("cd a && node b.js", "one command"),
        ("npm install\nnpm start", "one command"),
        ("node 'a", "not closed"),
        ("A=1", "no program"),
        ('{"mcpServers": {"a": {"comand": "x"}}}', 'Did you mean "command"'),
        ('{"mcpServers": {', "not valid JSON"),
        ('{"a": 1}', "no server"),
        ("claude mcp add --odd a b", "--odd"),
        ("x" * 200_000, "longer than"),
    ],
    ids=lambda it: it[:20],
)
def test_a_snippet_that_is_no_server_says_why(text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_snippet(text)


@given(st.lists(st.text("ab $'\"\\&;#|=-é", min_size=1), max_size=4))
def test_a_quoted_command_comes_back_as_its_words(args):
    [entry] = parse_snippet(shlex.join(["node", *args])).values()
    assert entry.get("args", []) == args


@given(
    st.lists(
        st.sampled_from(
            [*"{}[]\"':,\n $=", "command", "url", "http://", "claude mcp add ", "-e ", "```"]
        )
    )
)
def test_any_text_gives_servers_or_a_config_error(pieces):
    try:
        assert parse_snippet("".join(pieces))
    except ConfigError as error:
        assert str(error)
