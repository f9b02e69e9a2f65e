"""tools, servers, call, stubs, tokens, check and workspace."""

import json
import sys
import urllib.request

import pytest

from tests.support.bench import flags, mock_options, received
from tests.support.guarded_server import GuardedServer
from tests.support.paths import quirks
from workbench.tokens.counting import count

BROKEN = {"command": sys.executable, "args": ["-c", "raise SystemExit('no database here')"]}


def test_tools_lists_all_or_the_best_ten(mock_json):
    everything = mock_json("tools")
    assert len(everything) == 15
    assert set(everything[0]) == {"id", "server", "name", "text", "tokens"}
    assert len(mock_json("tools", "mock")) == 10
    (best,) = mock_json("tools", "personal", "details", "--limit", 1, "--detail", "full")
    assert (best["id"], best["input_schema"]["required"]) == ("mock__people", ["count"])


def test_a_failed_server_is_named_and_the_others_still_work(cli, project):
    both = flags(mock_options(project, servers={"mock": quirks(), "bad": BROKEN}))
    done = cli("tools", "--detail", "name", *both)
    assert "mock.echo\n" in done.stdout
    assert "bad: failed" in done.stderr
    good, bad = json.loads(cli("servers", "--json", *both).stdout)
    assert (good["status"], good["tools"], good["error"]) == ("ready", 15, None)
    assert set(bad) >= {"name", "transport", "source", "status", "tools", "tokens", "error"}
    assert (bad["status"], "no database here" in bad["error"]) == ("failed", True)
    assert "no database here" in cli("servers", "log", "bad", *both).stdout


def test_a_login_lasts_until_logout(cli, talk, project):
    with GuardedServer() as server:
        guarded = flags(mock_options(project, servers={"s": {"url": server.url}}))

        def status():
            return json.loads(cli("servers", "--json", *guarded).stdout)[0]["status"]

        login = talk("servers", "login", "s", "--no-browser")
        urllib.request.urlopen(login.expect(r"(http://127\S+)\n")[1], timeout=20).close()
        assert (login.finish(), status()) == (0, "ready")
        cli("servers", "logout", "s", *guarded)
        assert status() == "needs-login"
        server.shutdown()


def test_call_prints_the_result_itself(mock, mock_json):
    assert mock_json("call", "mock__echo", '{"a": 1}', "--arg", "b=x") == {"a": 1, "b": "x"}
    assert json.loads(mock("call", "mock__echo", "-", stdin='\ufeff{"a": 2}').stdout) == {"a": 2}
    assert mock_json("call", "mock__echo", '{"a": "//", /* old */}') == {"a": "//"}
    assert mock("call", "mock__sleep", "--arg", "seconds=0").stdout == "awake\n"


def test_a_pair_without_its_option_is_pointed_out(mock):
    assert "Put --arg before" in mock("call", "mock__echo", "a=1", status=2).stderr


def test_an_argument_too_large_for_a_number_stays_text(mock_json):
    echoed = mock_json("call", "mock__echo", "--arg", "sha=12e4567", "--arg", "n=1e3")
    assert echoed == {"sha": "12e4567", "n": 1000}


@pytest.mark.parametrize(
    ("tool", "kind"), [("fail", "tool"), ("orders", "invalid"), ("crash", "unknown")]
)
def test_a_failed_call_gives_its_error_and_kind(mock_json, tool, kind):
    failure = mock_json("call", f"mock__{tool}", status=1)
    assert (failure["tool"], failure["kind"], bool(failure["error"])) == (f"mock__{tool}", kind, 1)


def test_an_agents_call_is_masked_budgeted_and_held_to_policy(mock, mock_json, project):
    mock_options(project, "[limits]\noutput_tokens = 300\n[policy]\ndeny = ['*wipe']")
    for form in ([], ["--json"]):
        shown = mock("call", "mock__people", '{"count": 500}', "--agent", "a", *form).stdout
        assert "[EMAIL_1]" in shown
        assert "example.org" not in shown
        assert count(shown) < 600
    assert mock_json("call", "mock__wipe", "--agent", "a", status=1)["kind"] == "denied"
    assert [tool for tool, _ in received(project)] == ["people", "people"]


def test_no_saving_is_claimed_where_no_call_gave_a_result(mock):
    assert "direct" not in mock("run", "-c", "await call_tool('mock__nope')", status=1).stderr
    assert "as much as direct calls" in mock("run", "-c", "await call_tool('mock__items')").stderr


def test_a_run_has_one_figure_for_its_tokens_and_a_cut_saves_nothing(mock, mock_json):
    fetch = "await call_tool('mock__orders', {'count': 2000})"
    assert "saves 99." in mock("run", "-c", f"len({fetch})").stderr
    assert "lean" in mock("runs", "show", "last").stdout
    for command in (("run", "-c", fetch), ("call", "mock__orders", '{"count": 2000}')):
        said = mock(*command).stderr + mock("runs", "show", "last").stdout
        tokens = mock_json("runs", "list")[0]["tokens"]
        assert "saves" not in said
        assert said.count(f"{tokens['output']:,} tokens read, cut to an agent's budget") == 2
        assert f" {tokens['output']:,} " in mock("runs", "list").stdout.split("\n")[1]
        assert "cut" not in tokens


def test_stubs_compile(mock_json, project):
    assert mock_json("stubs", "out")["tools"] == 15
    stub = (project.root / "out/servers/mock/API_post_page.py").read_text()
    assert "API_post_page" in compile(stub, "stub", "exec").co_names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tokens_are_counted_however_the_file_was_saved(mock_json, project, encoding):
    (project.root / "text").write_bytes("hello world\r\n".encode(encoding))
    assert mock_json("tokens", "text") == {"encoding": "o200k_base", "tokens": 3}


def test_check_fails_on_an_error_and_not_on_a_warning(mock, mock_json, script, project):
    wrong = script("from servers import mock\nawait mock.orders(cout=1)\n")
    output = mock("check", wrong, status=1).stdout
    assert output.startswith("script.py:2: error: ")
    assert 'Did you mean "count"?' in output
    (warning,) = mock_json("check", "-", stdin="await call_tool('mock__later')")
    assert (warning["line"], warning["severity"]) == (1, "warning")
    assert received(project) == []


def test_clean_asks_first_and_follows_no_link(cli, project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("kept")
    (project.workspace / ".outputs").mkdir(parents=True)
    (project.workspace / "folder").mkdir()
    (project.workspace / "link").symlink_to(outside)
    (project.workspace / "folder" / "link").symlink_to(outside)
    assert "folder" in cli("workspace", "clean", stdin="n\n", status=1).stdout
    cli("workspace", "clean", "--outputs", stdin="y\n")
    assert sorted(it.name for it in project.workspace.iterdir()) == ["folder", "link"]
    cli("workspace", "clean", "--yes")
    assert list(project.workspace.iterdir()) == []
    project.workspace.rmdir()
    project.workspace.symlink_to(outside)
    assert "is a link" in cli("workspace", "clean", "--yes", status=2).stderr
    assert (outside / "kept").read_text() == "kept"


def test_a_server_that_hung_delays_no_later_search(cli, project):
    stuck = {"command": "sh", "args": ["-c", "echo >> starts; exec sleep 120"]}
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"stuck": stuck}}))
    project.settings_file.write_text("limits.connect_seconds = 0.5")
    cli("trust", "--yes")
    for words, starts in (([], 1), (["echo"], 1), (["--refresh"], 2)):
        assert "stuck: failed" in cli("tools", *words).stderr
        assert (project.root / "starts").read_text().count("\n") == starts
