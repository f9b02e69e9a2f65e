import json
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from workbench.agents.config_file import ConfigFile
from workbench.agents.registry import agent_named, agents
from workbench.cli.commands.install import command as install
from workbench.cli.commands.install import uninstall
from workbench.cli.commands.servers.browse import import_servers
from workbench.config import ProjectConfig
from workbench.errors import WorkbenchError
from workbench.project.folders import Project, user_data
from workbench.project.options import Options
from workbench.servers.config.dialects import entries
from workbench.servers.config.user_file import user_list_path

KEY = "hunter2-hunter2"
SERVER = {"command": "run", "env": {"API_KEY": KEY}}
TOML = f"""# First.
model = "x"

[mcp_servers.old]
command = "run"

[mcp_servers.old.env]
API_KEY = "{KEY}"

# Last.
[other]
a = 1
"""


def run(command, *words, status=0, stdin=None):
    words += ("--no-warm-up",) if command is install else ()
    words += () if stdin else ("--yes",)
    done = CliRunner().invoke(
        command, words, input=stdin, standalone_mode=False, catch_exceptions=False
    )
    assert done.return_value == status
    assert KEY not in done.output
    return done.output


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def sample(project, name, *, user=False):
    agent = agent_named(name)
    path = agent.user_file if user or not agent.project_file else project.root / agent.project_file
    servers = f'"{agent.key}": {{\n\t\t"old": {json.dumps(SERVER)}, // Last.\n\t}}'
    return write(path, TOML if name == "codex" else f'// First.\n{{\n\t"a": 1,\n\t{servers},\n}}\n')


def listed(path):
    return entries(ConfigFile.read(path).document(), path, "")


def servers(project):
    return {it.name: it for it in ProjectConfig(project, Options()).servers()}


@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize("name", [it.name for it in agents()])
def test_install_keeps_the_file_and_uninstall_gives_it_back(project, name, user):
    path, flags = sample(project, name, user=user), ["--user"] * user
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    before = path.read_bytes()
    run(install, name, *flags)
    gateway = listed(path)["mcp-workbench"]
    pinned = ["--project", str(project.root)] * (not user or not agent_named(name).project_file)
    own = ["--direct", "*"] * (name in ("claude-code", "codex"))
    own += ["--answer-within", "50"] * (name in ("claude-desktop", "zed"))
    assert gateway["command"] == sys.executable
    assert gateway["args"] == ["-P", "-m", "workbench", "serve", "--agent", name, *pinned, *own]
    assert set(before.splitlines(True)) <= set(path.read_bytes().splitlines(True))
    assert "already" in run(install, name, *flags)
    [backup] = (user_data() / "backups").iterdir()
    assert backup.read_bytes() == before and backup.stat().st_mode & 0o077 == 0

    run(install, name, "--move", *flags)
    assert list(listed(path)) == ["mcp-workbench"]
    assert "First." in path.read_text() and "Last." in path.read_text()
    assert servers(project)["old"].env == SERVER["env"] and servers(project)["old"].trusted
    assert not any(KEY in it.read_text() for it in project.root.rglob("*") if it.is_file())

    run(uninstall, name, *flags)
    assert path.read_bytes() == before
    assert KEY not in user_list_path().read_text()


@pytest.mark.parametrize("name", ["codex", "zed"])
def test_uninstall_keeps_later_edits_and_trust(project, name):
    path = sample(project, name)
    setup, before = ProjectConfig(project, Options()), listed(path)
    setup.trust_pending(setup.pending())
    run(install, name, "--move")
    assert setup.pending() == []
    path.write_text(path.read_text().replace("First.", "Edited."))
    run(uninstall, name)
    assert listed(path) == before and "Edited." in path.read_text()
    assert setup.pending() == []


def test_uninstall_removes_a_file_that_install_made(project):
    run(install, "cursor")
    assert ProjectConfig(project, Options()).pending() == []
    run(uninstall, "cursor")
    assert [it.name for it in project.root.iterdir()] == [".git"]
    assert "is not in" in run(uninstall, "cursor")


def test_install_trusts_nothing_and_a_no_changes_nothing(project):
    path = sample(project, "claude-code")
    before = path.read_bytes()
    assert "old moves" in run(install, "claude-code", "--move", stdin="n\n", status=1)
    assert path.read_bytes() == before
    run(install, "claude-code")
    assert not servers(project)["old"].trusted


def test_projects_servers_move_for_that_project_alone(project, tmp_path):
    sample(project, "cursor")
    run(install, "cursor", "--move")
    assert servers(Project(tmp_path)) == {}


def test_server_that_two_agents_moved_stays_until_both_are_uninstalled(project):
    for name in ("cursor", "gemini"):
        sample(project, name, user=True)
        run(install, name, "--user", "--move")
    run(uninstall, "cursor", "--user")
    assert list(servers(project)) == ["old"]
    run(uninstall, "gemini", "--user")
    assert servers(project) == {}


def test_installing_again_keeps_the_users_options(project):
    old = {"command": "mcp-workbench", "args": ["serve", "--privacy=strict"], "timeout": 5}
    path = write(project.root / ".mcp.json", {"mcpServers": {"wb": old}})
    run(install, "claude-code")
    [(name, entry)] = json.loads(path.read_text())["mcpServers"].items()
    assert (name, entry["args"][-2:], entry["timeout"]) == ("wb", ["--privacy", "strict"], 5)


def test_gateway_gets_the_variables_that_it_needs(project, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    text = 'mcp_servers = {a = {url = "https://example.com", bearer_token_env_var = "A_TOKEN"}}'
    path = write(project.root / ".codex/config.toml", text)
    run(install, "codex", "--move")
    env = listed(path)["mcp-workbench"]["env"]
    assert (env["A_TOKEN"], env["XDG_DATA_HOME"]) == ("${A_TOKEN:-}", str(tmp_path / "data"))


def test_broken_file_and_link_out_of_the_project_are_left_alone(project, tmp_path):
    path = write(project.root / ".mcp.json", "{oops")
    (project.root / ".cursor").symlink_to(tmp_path)
    for name, said in [("claude-code", "not valid JSON"), ("cursor", "link"), ("cursr", "cursor")]:
        with pytest.raises(WorkbenchError, match=said):
            run(install, name)
    assert path.read_text() == "{oops" and not (tmp_path / "mcp.json").exists()


def test_import_copies_each_server_once_to_a_private_list(project, home, tmp_path):
    local = {str(project.root): {"mcpServers": {"local": SERVER}}}
    gateway = {"command": "mcp-workbench", "args": ["serve"]}
    own = {"old": SERVER, "bad": {}, "wb": gateway}
    write(home / ".claude.json", {"mcpServers": own, "projects": local})
    sample(project, "codex", user=True)
    write(home / ".cursor/mcp.json", "{oops")
    write(home / ".gemini/settings.json", {"mcpServers": {"old": {"url": "https://example.com"}}})
    said = run(import_servers)
    assert '"bad" is left out' in said and "not valid JSON" in said
    transports = {name: it.transport for name, it in servers(project).items()}
    assert transports == {"local": "stdio", "old": "stdio", "old-gemini": "http"}
    assert "local" not in servers(Project(tmp_path))
    assert user_list_path().stat().st_mode & 0o077 == 0
    assert "no servers that are new" in run(import_servers)


def test_import_keeps_a_server_off_where_claude_code_has_it_off(project, home, tmp_path):
    projects = {
        str(project.root): {"mcpServers": {"local": SERVER}, "disabledMcpServers": ["local", "a"]},
        str(tmp_path): {"disabledMcpServers": ["b"]},
    }
    write(home / ".claude.json", {"mcpServers": {"a": SERVER, "b": SERVER}, "projects": projects})
    write(user_list_path(), {"mcpServers": {"a": {"command": "mine"}}})
    assert "b (claude-code, off in 1 project)" in run(import_servers)

    def off(where):
        return {name for name, it in servers(where).items() if it.disabled}

    assert off(project) == {"local", "a-claude-code"}
    assert off(Project(tmp_path)) == {"b"}
    assert off(Project(home)) == set()
    assert "b stays" in run(install, "claude-code", "--user", "--move")


@pytest.mark.parametrize(
    "document",
    [
        {"mcpServers": {"a": SERVER, "b": SERVER}, "mcp": {"excluded": ["b"]}},
        {"mcpServers": {"a": SERVER, "b": SERVER}, "mcp": {"allowed": ["a"]}},
        {"mcpServers": {"a": SERVER | {"disabled": "false"}, "b": SERVER | {"disabled": "True"}}},
        {"mcpServers": {"a": SERVER | {"enabled": 1}, "b": SERVER | {"enabled": "no"}}},
    ],
)
def test_import_keeps_a_server_off_however_it_was_switched_off(project, home, document):
    write(home / ".gemini/settings.json", document)
    run(import_servers)
    assert {name: it.disabled for name, it in servers(project).items()} == {"a": False, "b": True}


def test_the_users_own_list_keeps_its_comments_through_a_move_and_an_import(project, home):
    own = '// Mine.\n{\n\t"mcpServers": {\n\t\t"a": {"command": "x"} // Why.\n\t}\n}\n'
    write(user_list_path(), own)
    sample(project, "claude-code")
    write(home / ".cursor/mcp.json", {"mcpServers": {"b": {"command": "y"}}})
    run(install, "claude-code", "--move")
    run(import_servers)
    assert servers(project).keys() == {"old", "a", "b"}
    run(uninstall, "claude-code")
    text = user_list_path().read_text()
    assert text.startswith("// Mine.") and '"a": {"command": "x"}, // Why.' in text


def test_a_server_with_a_file_name_that_is_not_utf_8_moves_and_comes_back(project):
    entry = {"command": "run", "args": ["caf\udce9"]}
    path = write(project.root / ".mcp.json", {"mcpServers": {"a": entry}})
    run(install, "claude-code", "--move")
    assert servers(project)["a"].args == ("caf\udce9",)
    path.write_text(path.read_text() + "\n")  # Edited since, so the backup is not used.
    run(uninstall, "claude-code")
    assert json.loads(path.read_text())["mcpServers"] == {"a": entry}


gaps = st.sampled_from(["", " ", "\n", "/*, } #*/", " // , } #\n"])


@given(st.lists(st.sampled_from("abc"), max_size=3), st.booleans(), st.data())
def test_edit_of_any_jsonc_keeps_every_comment(tmp_path_factory, names, trailing, data):
    members = [word for it in names for word in (f'"{it}"', ":", '"//,}"', ",")]
    words = ["{", '"s"', ":", "{", *(members if trailing else members[:-1]), "}", "}"]
    text = "".join(it + ("" if it in ('"a"', ":") else data.draw(gaps)) for it in words)
    file = ConfigFile(tmp_path_factory.getbasetemp() / "x.json", None, text)
    for keys, value in [(("s", "new"), {"x": [1]}), (("t", "new"), 1), (("s", "a"), None)]:
        edited = file.changed(keys, value)
        assert edited.document()[keys[0]].get(keys[1]) == value
        assert edited.text.count("#") == text.count("#")


def test_the_gateway_is_not_left_out_by_the_agents_own_lists(project):
    before = {"mcp": {"allowed": ["old"]}, "mcpServers": {"old": SERVER}}
    path = write(project.root / ".gemini" / "settings.json", before)
    assert "mcp.allowed" in run(install, "gemini", "--move")
    assert json.loads(path.read_text())["mcp"] == {"allowed": ["old", "mcp-workbench"]}
    path.write_text(f"{path.read_text()}\n")
    run(uninstall, "gemini")
    assert json.loads(path.read_text()) == before

    write(path, {"mcp": {"excluded": ["mcp-workbench"]}})
    assert "switched off in this file" in run(install, "gemini")


def test_claude_codes_servers_for_this_project_move_and_come_back(project, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    roots = {project.root: "here", other: "there"}
    before = {"projects": {str(root): {"mcpServers": {it: SERVER}} for root, it in roots.items()}}
    path = write(agent_named("claude-code").user_file, before)
    assert "also loads 1 server" in run(install, "claude-code", "--move")

    assert "1 other project" in run(install, "claude-code", "--user", "--move")
    left = json.loads(path.read_text())["projects"]
    assert [list(it["mcpServers"]) for it in left.values()] == [[], ["there"]]
    own = json.loads(user_list_path().read_text())
    assert list(own["projects"][str(project.root)]["mcpServers"]) == ["here"]
    assert not own.get("mcpServers")

    path.write_text(f"{path.read_text()}\n")
    run(uninstall, "claude-code", "--user", "--project", str(other))
    assert json.loads(path.read_text()) == before | {"mcpServers": {}}
    assert "here" not in user_list_path().read_text().replace(str(project.root), "")
