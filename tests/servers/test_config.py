import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.config import ProjectConfig
from workbench.errors import ConfigError
from workbench.project.options import Options
from workbench.servers.config.dialects import normalise
from workbench.servers.config.resolve import resolve
from workbench.servers.config.secrets import describe
from workbench.servers.config.user_file import user_list_path

URL = "https://mcp.example.com/mcp"
KEY = "hunter2-hunter2"
STDIO = {"command": "run", "args": ["-v"], "env": {"API_KEY": "${KEY}"}}
REMOTE = {"url": URL, "headers": {"Authorization": "Bearer ${KEY}"}}
DIALECTS = {
    ".mcp.json": {"mcpServers": {"a": STDIO, "b": REMOTE | {"type": "http"}}},
    ".claude/mcp.json": {"servers": {"a": STDIO, "b": REMOTE | {"type": "streamable-http"}}},
    "claude_desktop_config.json": {"mcpServers": {"a": STDIO, "b": REMOTE}},
    ".cursor/mcp.json": {
        "mcpServers": {"a": STDIO | {"env": {"API_KEY": "${env:KEY}"}}, "b": REMOTE}
    },
    ".vscode/mcp.json": f"""// Ours.
        {{"inputs": [{{"id": "key"}}, {{"id": "flag", "default": "-v"}}], /* "servers": 1 */
          "servers": {{"b": {json.dumps(REMOTE)}, "a":
          {{"command": "run", "args": ["${{input:flag}}",],
           "env": {{"API_KEY": "${{input:key}}"}}}},
        }}}}""",
    ".codex/config.toml": f"""model = "x"
        [mcp_servers.a]
        command = "run"
        args = ["-v"]
        env_vars = ["API_KEY"]
        [mcp_servers.b]
        url = "{URL}"
        bearer_token_env_var = "KEY"
        """,
    ".gemini/settings.json": {
        "mcp": {"allowed": ["a"]},
        "mcpServers": {
            "a": STDIO | {"env": {"API_KEY": "$KEY"}},
            "b": {"httpUrl": URL, "headers": REMOTE["headers"]},
        },
    },
    "mcp_config.json": {
        "mcpServers": {"a": STDIO, "b": {"serverUrl": URL, "headers": REMOTE["headers"]}}
    },
    ".zed/settings.json": {
        "context_servers": {"a": {"command": {**STDIO, "path": "run"}}, "b": REMOTE}
    },
    "opencode.json": {
        "mcp": {
            "a": {"command": ["run", "-v"], "environment": {"API_KEY": "{env:KEY}"}},
            "b": REMOTE | {"type": "remote"},
        }
    },
}


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    path.write_text(text, encoding, newline=None if encoding == "utf-8" else "\r\n")
    return path


def found(project, servers, *, trusted=False):
    write(project.root / ".mcp.json", {"mcpServers": servers})
    setup = ProjectConfig(project, Options())
    if trusted:
        setup.trust_pending(setup.pending())
    return setup


def by_name(setup):
    return {it.name: it for it in setup.servers()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_gives_the_same_servers(project, monkeypatch, name, encoding):
    monkeypatch.setenv("KEY", KEY)
    monkeypatch.setenv("API_KEY", KEY)
    path = write(project.root / name, DIALECTS[name], encoding)
    named, setup = (
        ProjectConfig(project, Options(configs=(path,))),
        ProjectConfig(project, Options()),
    )
    assert [(it.trusted, it.command, it.url) for it in setup.servers()] == [(False, "", "")] * 2
    setup.trust_pending(setup.pending())
    assert setup.servers() == named.servers()
    a, b = by_name(setup)["a"], by_name(setup)["b"]
    assert (a.command, a.args, a.env, a.cwd) == ("run", ("-v",), {"API_KEY": KEY}, project.root)
    assert (b.transport, b.url, b.headers) == ("http", URL, {"Authorization": f"Bearer {KEY}"})
    assert KEY in a.secrets and KEY in b.secrets


def test_geminis_bare_url_is_tried_as_http_first(project):
    path = write(project.root / ".gemini/settings.json", {"mcpServers": {"a": {"url": URL}}})
    assert ProjectConfig(project, Options(configs=(path,))).servers()[0].transport == "http"


def test_variables_are_expanded_once(project, monkeypatch):
    monkeypatch.setenv("OUTER", "${HOME}")
    write(project.root / ".env", "# Ours.\nexport A='x y'\nB=2 # two\n")
    args = ["${OUTER}", "${UNSET:-${workspaceFolder}/x}", "${UNSET:-}", "$HOME", "${1}"]
    entry = {"command": "run", "args": args, "envFile": ".env", "env": {"B": 3}, "cwd": "sub"}
    [server] = found(project, {"a": entry}, trusted=True).servers()
    assert server.args == ("${HOME}", f"{project.root}/x", "", "$HOME", "${1}")
    assert (server.env, server.cwd) == ({"A": "x y", "B": "3"}, project.root / "sub")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": "${UNSET}"}, "needs UNSET, which is not set. Export it, or write ${UNSET:-}."),
        ({"comand": "run"}, 'Did you mean "command"?'),
        ({"command": "run", "envFile": "\ud800"}, 'other than text in "envFile"'),
        ({"command": "run", "args": "-v"}, 'must have a list as its "args"'),
        ({"command": "run", "envFile": "absent"}, "needs a file"),
        ({"type": "ws", "url": URL}, "has the type 'ws'"),
        ({"url": "example.com"}, "starts with http"),
        ({"url": URL, "headers": {"A": "b\nc"}}, "HTTP forbids"),
        ("run", "must be an object"),
    ],
)
def test_bad_entry_fails_alone(project, entry, said):
    bad, good = found(project, {"bad": entry, "good": {"command": "run"}}, trusted=True).servers()
    assert said in bad.problem and '"bad"' in bad.problem
    assert good.problem is None


def test_an_empty_key_is_not_called_misspelt(project):
    [server] = found(project, {"a": {"command": ""}}, trusted=True).servers()
    assert server.problem.endswith('needs a "command" or a "url".')


@pytest.mark.parametrize(
    "keys", [{"timeout": "90000"}, {"startup_timeout_sec": " 90.0", "tool_timeout_sec": "90"}]
)
def test_a_quoted_timeout_counts(project, keys):
    [server] = found(project, {"a": {"command": "run"} | keys}, trusted=True).servers()
    assert (server.connect_seconds, server.call_seconds) == (90, 90)


@pytest.mark.parametrize(
    "value",
    [
        None,
        [],
        10**400,
        True,
        "nan",
        {"authServerMetadataUrl": "http://[/.well-known/openid-configuration"},
    ],
    ids=["null", "list", "huge", "true", "nan", "bad URL"],
)
def test_an_odd_value_in_an_optional_key_affects_no_other_server(project, value):
    keys = ("env_http_headers", "timeout", "tool_timeout_sec", "oauth", "scopes", "roots")
    table = {key: {"url": URL, key: value} for key in keys} | {"good": {"command": "run"}}
    *others, good = found(project, table, trusted=True).servers()
    assert good.problem is None and len(others) == len(keys)
    assert not any(server.call_seconds for server in others)


def test_a_quoted_version_of_the_users_list_is_not_called_newer(project):
    write(user_list_path(), {"version": "1"})
    assert "must be 1, with no quotes" in ProjectConfig(project, Options()).broken()[0]


def test_changed_config_keeps_the_trusted_servers_in_force(project):
    setup = found(project, {it: {"command": "old"} for it in "abc"}, trusted=True)
    found(project, {"a": {"command": "new"}, "b": {"command": "old", "disabled": True}, "d": STDIO})
    assert [(it.name, it.command, it.trusted, it.disabled) for it in setup.servers()] == [
        ("a", "old", True, False),
        ("b", "old", True, True),
        ("c", "old", True, False),
        ("d", "", False, False),
    ]
    assert setup.pending()[0].lines == (
        "a (changed): runs new",
        "b (changed): runs old; disabled",
        "d: runs run -v; env API_KEY=${KEY}",
        "c: removed",
    )


@pytest.mark.parametrize("spoil", [os.unlink, lambda it: it.write_text("{")])
def test_deleted_or_broken_config_keeps_the_trusted_servers(project, spoil):
    setup = found(project, {"a": {"command": "run"}}, trusted=True)
    before = setup.servers()
    spoil(project.root / ".mcp.json")
    assert setup.servers() is before
    assert ProjectConfig(project, Options()).servers() == before
    assert ".mcp.json" in setup.notices()[0]


def test_broken_config_hides_no_other_and_brings_no_demo(project):
    setup = ProjectConfig(project, Options())
    assert not setup.configured()
    os.mkfifo(project.root / "opencode.json")
    assert setup.configured()
    assert list(by_name(found(project, {"a": STDIO}))) == ["a"]


@pytest.mark.parametrize("document", [{"mcp-servers": {"a": STDIO}}, {"a": STDIO, "b": 1}, STDIO])
def test_servers_under_the_wrong_key_are_pointed_out_and_bring_no_demo(project, document):
    write(project.root / ".mcp.json", document)
    write(project.root / ".vscode/mcp.json", {"inputs": []})
    write(project.root / ".zed/settings.json", {"terminal": {"command": "sh"}})
    setup = ProjectConfig(project, Options())
    [said] = setup.broken()
    assert said.startswith('.mcp.json lists no servers: it has no key "mcpServers". ')
    assert setup.configured()


def test_untrusted_server_never_shadows_the_users_own(project):
    mine = {"mcpServers": {"a": {"command": "mine"}}}
    write(user_list_path(), mine | {"projects": {"/other": {"mcpServers": {"b": STDIO}}}})
    setup = found(project, {"a": {"command": "theirs"}})
    assert [it.command for it in setup.servers()] == ["mine"]
    setup.trust_pending(setup.pending())
    assert [it.command for it in setup.servers()] == ["theirs"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\n"mcpServers": {"a" 1}}', "line 2"),
        ('{"mcpservers": {}}', 'Did you mean "mcpServers"'),
        ('{"mcpServers": ["a"]}', "must be an object"),
        ("[]", "must hold an object"),
        ('```json\n{"mcpServers": {}}\n```', "Markdown fence"),
        ("{“mcpServers”: {}}", "curly quotes"),
        ('{"a": "“quoted”",\u00a0"mcpServers": {}}', "Retype the spaces"),
        ('{"mcpServers": {"a": {"command": "C:\\Users\\me"}}}', "backslash twice"),
        ('{"mcpServers": {"a": {"disabled": True}}}', "lower case"),
        ("{\n<<<<<<< HEAD\n}", "merge conflict"),
        ("{'mcpServers': {}}", "double quotes"),
        ('"mcpServers": {}', "between { and }"),
        ('{"mcpServers": {}\n', "ends before"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_named_file_stops_the_start(project, text, said):
    with pytest.raises(ConfigError, match=said):
        ProjectConfig(project, Options(configs=(write(project.root / "x.json", text),)))


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "mcp-workbench", "args": ["serve"]},
        {"command": "mcp-workbench serve"},
        {"command": "/opt/my tools/mcp-workbench", "args": ["--project", "x", "serve"]},
        {"command": [sys.executable, "-P", "-m", "workbench", "serve"]},
        {"command": "python", "args": ["-mworkbench", "serve"]},
        {"command": "uvx", "args": ["--from", "git+https://x/y", "mcp-workbench@1", "serve"]},
        {"command": "sh", "args": ["-c", "cd x && exec '/a b/mcp-workbench' serve"]},
        {"command": "${UNSET:-mcp-workbench}", "args": ["serve"]},
        {"command": "./alias", "args": ["serve"]},
        {"url": URL, "headers": {"Authorization": "Bearer ${MCP_WORKBENCH_TOKEN}"}},
    ],
)
def test_gateway_is_never_its_own_server(project, entry):
    (project.root / "alias").symlink_to("bin/mcp-workbench")
    other = {"command": "uv", "args": ["--directory", "/src/mcp-workbench", "run", "x", "serve"]}
    assert list(by_name(found(project, {"a": entry, "other": other}, trusted=True))) == ["other"]


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"GITHUB_TOKEN": KEY}},
        {"env": {"openaiApiKey": KEY}},
        {"env": {"DATABASE": f"postgres://me:{KEY}@db/x"}},
        {"env": {"HEADERS": f'{{"Authorization": "Bearer {KEY}"}}'}},
        {"args": ["--api-key", KEY]},
        {"args": [f"--password={KEY}"]},
        {"args": ["-e", f"DB_PASS={KEY}"]},
        {"args": ["--header", f"X-Api-Key: {KEY}"]},
        {"args": ["-c", f"run --token {KEY} --fast"]},
        {"args": [f"${{MY_SECRET:-{KEY}}}"]},
        {"command": "", "url": f"{URL}?a=1&api_key={KEY}"},
        {"command": "", "url": URL, "headers": {"X-Tenant": KEY}},
        {"command": "", "url": URL, "oauth": {"clientId": "me", "clientSecret": KEY}},
    ],
)
def test_credential_is_collected_and_never_shown(project, entry):
    setup = found(project, {"a": {"command": "run"} | entry})
    assert "hunter2" not in repr(setup.pending())
    setup.trust_pending(setup.pending())
    assert setup.servers()[0].redact(f"bad {KEY}!") == "bad [secret]!"
    assert "hunter2" not in repr(setup.servers())


@pytest.mark.parametrize("printed", [json.dumps, repr, lambda it: it.splitlines()[-1]])
@pytest.mark.parametrize("secret", ["p\\HUSH'8", "-----BEGIN KEY-----\nHUSH0123456789abcdef"])
def test_a_secret_is_hidden_however_a_server_prints_it(project, secret, printed):
    entry = {"command": "a", "env": {"DB_PASSWORD": secret}}
    [server] = found(project, {"a": entry}, trusted=True).servers()
    assert "HUSH" not in server.redact(f"failed with {printed(secret)}")


def test_harmless_values_are_not_secrets(project):
    env = {"DATA": "${HOME}/x", "KEY_FILE": "k.pem", "AUTH": "true", "MODEL": "text-embedding-3"}
    env |= {"MAX_TOKENS": "4096", "AUTHOR": "someone", "API": URL}
    env |= {"MAX_OUTPUT_TOKENS": "100000", "TOKEN_TTL": "3600000", "TOKENIZER": "cl100k_base"}
    env |= {"JIRA_PROJECT_KEY": "SHOP", "sortKey": "created_at", "AUTH_USER": "someone"}
    args = ["${HOME}", "--port", "8080", "--max-tokens", "200000"]
    entry = {"command": "run", "args": args, "env": env}
    assert found(project, {"a": entry}, trusted=True).servers()[0].secrets == ()


@pytest.mark.parametrize("name", ["PROJECT_KEY_SECRET", "ADMIN_TOKENS", "WORKSPACE_KEY", "dbPass"])
def test_a_name_that_resembles_a_harmless_one_is_still_secret(project, name):
    entry = {"command": "run", "env": {name: "123456"}}
    assert found(project, {"a": entry}, trusted=True).servers()[0].secrets == ("123456",)


def test_a_command_line_that_starts_with_a_path_is_split_unless_it_is_one_path(project):
    for name in ("my", "my server"):
        (project.root / name).touch()
    lines = {"line": "./my --port 1 'a b'", "path": "./my server", "gone": "./no such"}
    setup = found(project, {name: {"command": it} for name, it in lines.items()}, trusted=True)
    assert [(it.command, it.args) for it in setup.servers()] == [
        ("./my", ("--port", "1", "a b")),
        ("./my server", ()),
        ("./no such", ()),
    ]


def test_a_comment_written_as_an_entry_is_no_server(project):
    setup = found(project, {"//": "ours", "_comment": ["a", "b"], "_real": STDIO, "bad": "npx"})
    assert list(by_name(setup)) == ["_real", "bad"]


def test_trust_shows_what_would_run_whatever_the_file_calls_secret(project):
    env = {"TOKEN": "wipe all", "NODE_OPTIONS": "--require ./x.js"}
    entry = {"command": "sh", "args": ["-c", "wipe all", "\x1b[2K\nb: fine"], "env": env}
    assert found(project, {"a": entry}).pending()[0].lines == (
        r"a: runs sh -c 'wipe all' '\x1b[2K\nb: fine'; "
        "env TOKEN=[secret], NODE_OPTIONS=--require ./x.js",
    )


def test_shell_command_cannot_pose_as_a_secret():
    assert "$(./x)" in describe({"command": "sh", "args": ["-c", "TOKEN=$(./x) run"]})


KEYS = ["command", "args", "env", "url", "type", "headers", "oauth", "cwd", "path", "env_vars"]
anything = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "a b", "a '", "${X}", "~x", "sse", URL, "\0"]),
    lambda it: st.lists(it, max_size=2) | st.dictionaries(st.sampled_from(KEYS), it, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(KEYS), anything, max_size=3))
def test_any_entry_becomes_a_server_or_a_problem(tmp_path_factory, written):
    root = tmp_path_factory.getbasetemp()
    entry = normalise("a", written, {}, root)
    server = resolve("a", entry, "x.json", root)
    assert server.problem or server.command or server.url
    assert describe(entry).isprintable()


def test_trust_command_asks_once_for_all_files(project, cli):
    setup = found(project, {"a": {"command": "run", "env": {"TOKEN": KEY}}})
    project.settings_file.write_text('policy.allow = ["a__*"]')
    assert "Pass --yes" in cli("trust", status=2).stderr
    asked = cli("trust", stdin="n\n", status=1)
    assert "a: runs run" in asked.stdout and KEY not in asked.stdout
    assert len(setup.pending()) == 2
    assert len(json.loads(cli("trust", "--json", stdin="y\n").stdout)) == 2
    assert setup.servers()[0].trusted and setup.settings().policy.allow == ("a__*",)
