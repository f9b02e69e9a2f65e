"""The bars, help, the palette, preferences, trust and a server's questions."""

import codecs
import json
import sys

import pytest

from tests.support.bench import mock_options
from tests.support.paths import ROOT, quirks
from tests.tui.support import editing, running, script
from workbench.errors import ConfigError
from workbench.project.options import Options
from workbench.tui import preferences
from workbench.tui.keys import ACTIONS
from workbench.tui.shell.palette import commands


async def test_every_view_keeps_the_way_out_in_80_columns(project):
    async with editing(project, "") as app:
        for key, name in [("f2", "tools"), ("f4", "runs"), ("f6", "skills"), ("f7", "audit")]:
            await app.press(key)
            await app.until(lambda name=name: app.app.view is app.app.views.get(name))
            await app.until(lambda: app.screen.endswith("^p Commands  F1 Help  ^q Quit"))
        await app.press("escape")
        await app.sees("^r Run")


async def test_any_size_of_terminal_is_survived(project):
    async with editing(project, "print('漢字 ' * 99)\nawait call_tool('mock__echo')") as app:
        await app.run()
        for key in ("f2", "f3"):
            await app.press(key)
            for size in [(8, 3), (30, 10), (250, 60), (80, 24)]:
                await app.pilot.resize_terminal(*size)
        await app.sees("漢字", "saves", "^q Quit")


async def test_help_and_the_palette_know_every_action(project):
    async with editing(project, "") as app:
        offered = {it.binding.id for it in commands(app.app)}
        wanted = {it for it in ACTIONS if it.startswith(("app.", "script.", "editor."))}
        assert wanted - offered == {"script.stop"}
        await app.press("f1")
        await app.sees("Run the script")
        assert all(f"{it}\n" in app.app.screen.pane.text for it in ACTIONS)
        await app.press("escape")
        await app.command("search the tools")
        await app.until(lambda: app.app.focused and app.app.focused.id == "search")


async def test_keys_are_rebound_and_the_theme_is_remembered(project):
    path = preferences.preferences_file()
    path.write_text('# mine\n[keys]\nscript.run = "F11"\n"script.sav" = "f5"\n')
    async with editing(project, "6 * 7\n") as app:
        await app.sees("F11 Run", '"script.save"?')
        await app.press("f11")
        await app.sees("│ 42")
        await app.command("theme")
        await app.until(lambda: app.app.theme == "light")
    assert preferences.load().theme == "light"
    assert "# mine" in path.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2", "another version"),
        ("them = 'dark'", 'Did you mean "theme"'),
        ("theme = 'pink'", '"dark" or "light"'),
        ("[keys]\n'app.quit' = 'contrl+q'", "is not a key"),
        ("[keys]\n'app.quit' = ''", "is not a key"),
        ("keys = 3", "must hold lines"),
        ("[keys", "Mend or delete"),
    ],
)
def test_bad_preferences_are_named_and_left_alone(text, cause):
    preferences.preferences_file().write_text(text)
    with pytest.raises(ConfigError, match=cause):
        preferences.save_theme("light")
    assert preferences.preferences_file().read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_preferences_read_however_they_were_saved(encoding):
    text = 'theme = " Light"\r\n[keys]\r\n"app.quit" = ["Ctrl+X", "F12"]\r\n'
    preferences.preferences_file().write_bytes(codecs.encode(text, encoding))
    assert preferences.load() == preferences.Preferences("light", {"app.quit": "ctrl+x,f12"})


async def test_a_found_config_starts_nothing_until_it_is_trusted(project):
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"mock": quirks()}}))
    async with running(Options(project=project.root)) as app:
        await app.sees("Trust 1 file", "mock_server.py")
        await app.press("enter")
        await app.sees("not trusted yet", "servers 0/1 ok")
        assert app.bridge.bench.servers.log("mock") == []
        await app.command("trust")
        await app.sees("Trust 1 file")
        await app.press("y")
        await app.sees("servers 1/1 ok")
        await app.listed()
        await app.run()
        assert "mock.orders(" in app.desk.record.stdout  # The first script needs no demo.


async def test_all_of_a_long_config_can_be_read_before_it_is_trusted(project):
    servers = {f"s{n}": {"command": "program", "args": [f"{n}:" + "x" * 40]} for n in range(90)}
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    async with running(Options(project=project.root)) as app:
        await app.sees("read on", " 0:xx")
        await app.press(*["pagedown"] * 8)
        await app.sees("89:xx")


async def test_a_server_s_question_is_a_form(project):
    server = {"command": sys.executable, "args": [str(ROOT / "tests/support/sdk_server.py")]}
    options = mock_options(project, servers={"sdk": server})
    async with running(options, script(project, "await call_tool('sdk__order')\n")) as app:
        await app.press("ctrl+r")
        await app.sees("sdk asks", "Who is it for?")
        await app.press("ctrl+s")
        await app.sees('"name" is required')
        await app.type("Ada")
        await app.press("ctrl+s")
        await app.sees("2 for Ada", "^r Run")
        await app.press("ctrl+r")
        await app.sees("sdk asks")
        await app.press("escape")
        await app.sees("│ decline")


async def test_many_failures_raise_the_alert(project, bench):
    async with editing(project, "", size=(120, 40)) as app:
        for _ in range(6):
            await bench.run("1 / 0")
        await app.sees("6 runs failed")
