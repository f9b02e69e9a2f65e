"""A move leaves an agent as able, and as restricted, as it was."""

import hashlib
import json
import os
import sys
from pathlib import Path

import pytest
import tomlkit

from tests.agents.test_install import import_servers, install, listed, run, servers, uninstall
from tests.support.bench import received
from tests.support.paths import quirks
from workbench.agents.registry import DIRECT_NAME_LENGTH, agent_named, agents
from workbench.config import ProjectConfig
from workbench.core import Workbench
from workbench.project.folders import user_data
from workbench.project.options import Options
from workbench.servers.config.user_file import user_list_path

CALLS = {
    "echo": {},
    "append": {"item": "a"},
    "wipe": {},
}  # A read, a harmless write, a harmful one.
CLAUDE_SETTINGS = ".claude/settings.json"


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text((tomlkit.dumps if path.suffix == ".toml" else json.dumps)(document))
    return path


def configure(project, name, keys, top=None, files=None):
    """Give an agent the mock server with these keys, and other settings beside it."""
    agent, mock = agent_named(name), quirks("--log", project.root / "calls.log")
    entry = keys if "url" in keys else agent.entry([mock["command"], *mock["args"]], {}) | keys
    for file, document in (files or {}).items():
        save(project.root / Path(file).expanduser(), document)
    path = project.root / agent.project_file if agent.project_file else agent.user_file
    return save(path, {**(top or {}), agent.key: {"mock": entry}})


async def outcomes(project, name):
    """Make each call as that agent, with nobody to approve, and say what became of it."""
    settings, found = {"policy": {"ask_seconds": 0}}, []
    async with Workbench(Options(project.root, agent=name, settings_data=settings)) as bench:
        for tool, arguments in CALLS.items():
            reply = await bench.dispatch(
                "call_tool", {"name": f"mock__{tool}", "arguments": arguments}
            )
            asked = "needs the user's approval" in reply.text
            found.append("ask" if asked else "deny" if reply.is_error else "run")
    ran = [tool for tool, outcome in zip(CALLS, found, strict=True) if outcome == "run"]
    assert [tool for tool, _ in received(project)] == ran
    return " ".join(found)


def claude(**permissions):
    return {CLAUDE_SETTINGS: {"permissions": permissions}}


POLICY = {"rule": [{"mcpName": "mock", "toolName": "echo", "decision": "deny", "priority": 9}]}
UNTIDY_POLICY = {
    "rule": [
        {"mcpName": "mock", "decision": "allow", "priority": 90.5},
        {"mcpName": "mock", "toolName": "echo", "decision": "DENY", "priority": 200},
    ]
}
# The agent, its entry's keys, its file's other keys, its other files, and the calls' outcomes.
RULES = [
    ("claude-code", {}, {}, claude(deny=["mcp__mock__echo"]), "deny run ask"),
    ("claude-code", {}, {}, claude(ask=["mcp__mock__e*"], allow=["mcp__mock"]), "ask run run"),
    ("claude-code", {}, {}, claude(deny=["mcp__mock"]), "deny deny deny"),
    ("codex", {}, {}, {}, "run ask ask"),
    ("codex", {"enabled_tools": []}, {}, {}, "deny deny deny"),
    (
        "codex",
        {"enabled_tools": ["echo", "wipe"], "disabled_tools": ["echo"]},
        {},
        {},
        "deny deny ask",
    ),
    ("codex", {"default_tools_approval_mode": "prompt"}, {}, {}, "ask ask ask"),
    ("codex", {"tools": {"wipe": {"approval_mode": "approve"}}}, {}, {}, "run ask run"),
    (
        "cursor",
        {},
        {},
        {".cursor/cli.json": {"permissions": {"deny": ["Mcp(mock:e*)"]}}},
        "deny run ask",
    ),
    ("gemini", {}, {"tools": {"allowed": ["wipe", "mcp_mock_echo"]}}, {}, "run ask ask"),
    ("gemini", {"trust": True, "excludeTools": ["append"]}, {}, {}, "run deny run"),
    ("gemini", {"trust": True, "includeTools": ["wipe"]}, {}, {}, "deny deny run"),
    ("gemini", {"trust": True}, {}, {"~/.gemini/policies/a.toml": POLICY}, "deny run run"),
    ("gemini", {}, {}, {"~/.gemini/policies/a.toml": UNTIDY_POLICY}, "deny run run"),
    ("codex", {"enabled": "false"}, {}, {}, "deny deny deny"),
    ("codex", {"default_tools_approval_mode": []}, {}, {}, "run ask ask"),
    ("opencode", {}, {"tools": {"mock_echo": "false"}}, {}, "deny run run"),
    ("opencode", {}, {"tools": {"mock_*": False, "mock_wipe": True}}, {}, "deny deny run"),
    ("opencode", {}, {"permission": {"mock_echo": "ask", "mock_wipe": "deny"}}, {}, "ask run deny"),
    (
        "opencode",
        {},
        {},
        {"~/.config/opencode/config.json": {"tools": {"mock_echo": False}}},
        "deny run run",
    ),
    ("windsurf", {"disabledTools": ["echo"]}, {}, {}, "deny run ask"),
]


@pytest.mark.parametrize(("name", "keys", "top", "files", "expected"), RULES)
async def test_moved_server_keeps_the_agents_rules(project, name, keys, top, files, expected):
    path = configure(project, name, keys, top, files)
    before = path.read_bytes()
    run(install, name, "--move")
    assert list(listed(path)) == ["mcp-workbench"]
    assert await outcomes(project, name) == expected
    run(uninstall, name)
    assert path.read_bytes() == before


async def test_a_server_that_moved_switched_off_can_be_switched_on(project):
    configure(project, "codex", {"enabled": False})
    run(install, "codex", "--move")
    assert await outcomes(project, "codex") == "deny deny deny"
    user_list_path().write_text(user_list_path().read_text().replace("true", "false"))
    assert await outcomes(project, "codex") == "run ask ask"


async def test_rules_bind_a_server_that_is_added_while_serving(project):
    save(project.root / CLAUDE_SETTINGS, {"permissions": {"deny": ["mcp__mock__echo"]}})
    async with Workbench(Options(project.root, agent="claude-code")) as bench:
        save(user_list_path(), {"mcpServers": {"mock": quirks()}})
        reply = await bench.dispatch("call_tool", {"name": "mock__echo"})
    assert "denied by permissions.deny" in reply.text


def trust_all(project):
    config = ProjectConfig(project, Options())
    config.trust_pending(config.pending())


async def test_refusals_bind_a_server_that_did_not_move_and_grants_do_not(project):
    configure(
        project, "claude-code", {}, files=claude(deny=["mcp__mock__echo"], allow=["mcp__mock"])
    )
    trust_all(project)
    assert await outcomes(project, "claude-code") == "deny run ask"
    (project.root / "calls.log").unlink()
    assert await outcomes(project, "zed") == "run run ask"


async def test_a_new_refusal_applies_at_once_and_names_its_setting(project):
    configure(project, "claude-code", {})
    run(install, "claude-code", "--move")
    async with Workbench(Options(project.root, agent="claude-code")) as bench:
        assert not (await bench.dispatch("call_tool", {"name": "mock__echo"})).is_error
        save(project.root / CLAUDE_SETTINGS, {"permissions": {"deny": ["mcp__mock__echo"]}})
        reply = await bench.dispatch(
            "run_script", {"code": "from servers import mock\nawait mock.echo()"}
        )
        assert f"denied by permissions.deny in {project.root / CLAUDE_SETTINGS}" in reply.text
        assert "denied" in (await bench.dispatch("search_tools", {"query": "echo"})).text
    assert len(received(project)) == 1


async def test_a_grant_added_after_the_move_is_not_followed(project):
    configure(project, "claude-code", {})
    run(install, "claude-code", "--move")
    save(project.root / CLAUDE_SETTINGS, {"permissions": {"allow": ["mcp__mock__wipe"]}})
    assert await outcomes(project, "claude-code") == "run run ask"


async def test_unreadable_permissions_make_every_call_wait(project):
    configure(project, "claude-code", {})
    run(install, "claude-code", "--move")
    save(project.root / CLAUDE_SETTINGS, {}).write_text('{"permissions": ')
    assert await outcomes(project, "claude-code") == "ask ask ask"


REJECTED = {CLAUDE_SETTINGS: {"disabledMcpjsonServers": ["mock"]}}
URL = {"url": "https://example.com/mcp"}


@pytest.mark.parametrize(
    ("name", "keys", "top", "files", "reason"),
    [
        ("claude-code", {}, {}, REJECTED, "rejected by disabledMcpjsonServers"),
        ("claude-code", URL | {"headersHelper": "get-token"}, {}, {}, '"headersHelper"'),
        ("claude-code", {"excludeTools": ["wipe"]}, {}, {}, "filters its tools"),
        ("vscode", {"sandboxEnabled": True}, {}, {}, "sandbox"),
        ("gemini", URL | {"authProviderType": "google_credentials"}, {}, {}, "authProviderType"),
        ("opencode", {}, {"agent": {"plan": {"tools": {"mock_*": False}}}}, {}, "its agents"),
        ("opencode", {}, {"permission": {"*": "deny"}}, {}, "could not be reached"),
    ],
)
def test_what_cannot_be_carried_over_stays_and_says_why(project, name, keys, top, files, reason):
    path = configure(project, name, keys, top, files)
    [line] = [it for it in run(install, name, "--move").splitlines() if "mock stays" in it]
    assert reason in line and "mock" in listed(path)


async def test_a_rejected_server_does_not_start_for_that_agent(project):
    configure(project, "claude-code", {}, files=REJECTED)
    trust_all(project)
    assert await outcomes(project, "claude-code") == "deny deny deny"


def moved(project, name, keys, top=None):
    configure(project, name, keys, top)
    run(install, name, "--move")
    server = servers(project)["mock"]
    assert server.problem is None
    return server


@pytest.mark.parametrize(
    ("name", "keys", "seconds"),
    [
        ("codex", {"startup_timeout_sec": 45, "tool_timeout_sec": 900}, (45, 900)),
        ("codex", {"startup_timeout_ms": 45_000}, (45, 600)),
        ("gemini", {"timeout": 900_000}, (900, 900)),
        ("opencode", {"timeout": 45_000}, (45, 600)),
    ],
)
def test_a_servers_own_timeouts_move_with_it(project, name, keys, seconds):
    limits = moved(project, name, keys).limits(ProjectConfig(project, Options()).settings().limits)
    assert (limits.connect_seconds, limits.call_seconds) == seconds


async def test_a_servers_own_timeouts_outlast_the_usual_limits(project):
    configure(project, "codex", {"startup_timeout_sec": 90, "tool_timeout_sec": 90})
    run(install, "codex", "--move")
    settings = {"limits": {"connect_seconds": 0.001, "call_seconds": 0.001}}
    async with Workbench(Options(project.root, agent="codex", settings_data=settings)) as bench:
        reply = await bench.dispatch(
            "call_tool", {"name": "mock__sleep", "arguments": {"seconds": 0.3}}
        )
    assert "awake" in reply.text


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        ("gemini", "$SET ${SET} $UNSET", "yes yes $UNSET"),
        ("codex", "${SET} ${UNSET} {env:SET} {file:x}", "${SET} ${UNSET} {env:SET} {file:x}"),
        ("claude-desktop", "${SET}", "${SET}"),
        ("claude-code", "${SET} ${UNSET:-no}", "yes no"),
        ("opencode", "{env:SET}{env:UNSET} ${SET}", "yes ${SET}"),
        ("vscode", "~/a${env:UNSET}", "HOME/a"),
        ("windsurf", "${file:~/note}", "noted"),
    ],
)
def test_variables_expand_as_that_agent_expands_them(
    project, home, monkeypatch, name, written, expected
):
    monkeypatch.setenv("SET", "yes")
    (home / "note").write_text("noted\n")
    keys = agent_named(name).entry(["run", written], {})
    assert moved(project, name, keys).args == (expected.replace("HOME", str(home)),)


def test_an_unset_header_variable_of_codex_leaves_the_header_out(project, monkeypatch):
    monkeypatch.setenv("SET", "yes")
    keys = URL | {"env_http_headers": {"A": "SET", "B": "UNSET"}}
    assert moved(project, "codex", keys).headers == {"A": "yes"}


def gateway(project, name):
    agent = agent_named(name)
    text = (project.root / agent.project_file).read_text()
    return (tomlkit.loads if name == "codex" else json.loads)(text)[agent.key]["mcp-workbench"]


def test_agents_that_withhold_variables_are_asked_for_them(project):
    configure(project, "claude-code", {"env": {"T": "${TOKEN}"}})
    trust_all(project)
    run(install, "codex")
    assert "TOKEN" in gateway(project, "codex")["env_vars"]
    configure(project, "gemini", {"env": {"T": "$GH_TOKEN"}})
    run(install, "gemini", "--move")
    assert gateway(project, "gemini")["env"]["GH_TOKEN"] == "$GH_TOKEN"


async def test_a_program_from_the_shells_path_starts_under_a_bare_one(project, home, monkeypatch):
    (folder := home / ".nvm/bin").mkdir(parents=True)
    (folder / "npx").write_text('#!/bin/sh\nexec its-runtime "$@"\n')
    (folder / "npx").chmod(0o700)
    (folder / "its-runtime").symlink_to(sys.executable)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}/usr/bin")
    configure(project, "cursor", {"command": "npx"})
    run(install, "cursor", "--move")
    for name, value in {"PATH": "/usr/bin:/bin", **gateway(project, "cursor")["env"]}.items():
        monkeypatch.setenv(name, value)
    assert await outcomes(project, "cursor") == "run run ask"


def test_oauth_options_move(project):
    keys = URL | {"scopes": ["read", "list"], "oauth_resource": "https://example.com"}
    assert moved(project, "codex", keys, {"mcp_oauth_callback_port": 4321}).oauth == {
        "scope": "read list",
        "resource": "https://example.com",
        "redirect_uri": "http://127.0.0.1:4321/callback",
    }
    run(uninstall, "codex")
    (project.root / ".codex/config.toml").unlink()
    metadata = "https://id.example.com/.well-known/openid-configuration"
    server = moved(project, "claude-code", URL | {"oauth": {"authServerMetadataUrl": metadata}})
    assert server.oauth["issuer"] == "https://id.example.com"


def test_a_plugins_file_has_its_servers_at_the_top(project):
    path = save(project.root / "plugin/.mcp.json", {"a": {"command": "${CLAUDE_PLUGIN_ROOT}/run"}})
    [server] = ProjectConfig(project, Options(configs=(path,))).servers()
    assert (server.name, server.command) == ("a", str(path.parent / "run"))


def test_on_macos_each_file_is_where_its_program_looks(project, home, monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert agent_named("vscode").user_file.is_relative_to(home / "Library/Application Support")
    run(install, "cursor")
    assert gateway(project, "cursor")["env"]["XDG_DATA_HOME"] == os.environ["XDG_DATA_HOME"]


def test_agents_folders_follow_their_variables_and_new_names(home, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "g"))
    assert agent_named("gemini").user_file == home / "g/.gemini/settings.json"
    assert agent_named("windsurf").user_file.is_relative_to(home / ".codeium")
    save(home / ".config/devin/mcp_config.json", {})
    assert agent_named("devin").user_file == home / ".config/devin/mcp_config.json"


def test_the_choice_of_direct_tools_is_shown_and_kept(project):
    assert "Direct tools: *, since codex" in run(install, "codex")
    assert "Direct tools: none, since gemini" in run(install, "gemini")
    run(install, "gemini", "--direct", "git__*")
    run(install, "codex", "--no-direct")
    for name in ("codex", "gemini"):
        assert "already" in run(install, name)
    assert "--direct" not in gateway(project, "codex")["args"]
    assert gateway(project, "gemini")["args"][-2:] == ["--direct", "git__*"]


def test_a_secret_for_one_server_reaches_no_other(project, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "hunter2-hunter2")
    save(project.root / ".mcp.json", {"mcpServers": {"other": quirks()}})
    trust_all(project)
    server = moved(project, "codex", {"env_vars": ["A_TOKEN"]})
    for name, value in gateway(project, "codex")["env"].items():
        monkeypatch.setenv(name, value)
    assert "A_TOKEN" in server.environment()
    assert "A_TOKEN" not in servers(project)["other"].environment()


def test_direct_names_fit_every_agent():
    room = [agent.name_length - len(agent.prefix("mcp-workbench")) for agent in agents()]
    assert min(room) == DIRECT_NAME_LENGTH


def test_claude_code_is_told_its_allowed_tools_new_names(project):
    configure(project, "claude-code", {}, files=claude(allow=["mcp__mock__echo"]))
    assert 'Add "mcp__mcp-workbench__*"' in run(install, "claude-code", "--move")


async def test_an_imported_server_keeps_its_filter_under_a_new_name(project):
    save(user_list_path(), {"mcpServers": {"a": URL}})
    save(
        agent_named("codex").user_file,
        {"mcp_servers": {"a": quirks() | {"disabled_tools": ["echo"]}}},
    )
    run(import_servers)
    async with Workbench(Options(project.root, agent="codex")) as bench:
        reply = await bench.dispatch("call_tool", {"name": "a-codex__echo"})
    assert "denied by disabled_tools" in reply.text


async def test_an_install_by_the_first_release_is_brought_up_to_date(project, home):
    path = configure(project, "gemini", {"trust": True, "timeout": 45_000})
    (backup := home / "backup").write_bytes(path.read_bytes())
    written = json.loads(path.read_text())["mcpServers"]["mock"]
    # As that release left the agent's file, the user's list and the log.
    args = ["-P", "-m", "workbench", "serve", "--agent", "gemini", "--project", str(project.root)]
    save(path, {"mcpServers": {"mcp-workbench": {"command": sys.executable, "args": args}}})
    entry = {"type": "stdio", "command": written["command"], "args": written["args"]}
    own = {str(project.root): {"mcpServers": {"mock": entry}}}
    save(user_list_path(), {"version": 1, "projects": own})
    server = {"keys": ["mcpServers", "mock"], "written": written, "name": "mock", "entry": entry}
    server |= {"root": str(project.root), "added": True, "trusted": None}
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    record = {"backup": str(backup), "sha256": digest, "moved": [server]}
    save(user_data() / "installs.json", {"version": 1, "receipts": {str(path): record}})

    assert "mock is brought up to date" in run(install, "gemini")
    assert gateway(project, "gemini")["trust"] and servers(project)["mock"].connect_seconds == 45
    assert await outcomes(project, "gemini") == "run run run"
    run(uninstall, "gemini")
    assert path.read_bytes() == backup.read_bytes() and "mock" not in user_list_path().read_text()


def test_claude_code_names_the_project(project, cli, tmp_path, monkeypatch):
    (named := tmp_path / "named").mkdir()
    (named / "mcp-workbench.toml").write_text("[oops")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(named))
    assert "mcp-workbench.toml" in cli("serve", "--agent", "claude-code", status=2).stderr
    cli("serve", "--agent", "codex")
