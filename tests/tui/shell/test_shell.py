"""The bars, help, the palette, preferences, trust and a server's questions."""

import asyncio
import codecs
import json
import shutil
import threading
import webbrowser

import pytest

from tests.support.bench import mock_options
from tests.support.forking import WARM_PYTHON
from tests.support.paths import ROOT, quirks
from tests.tui.shell import asking_server
from tests.tui.support import PATIENCE, editing, running, script
from workbench.errors import ConfigError
from workbench.project.options import Options
from workbench.sandbox import runtime
from workbench.tui import preferences
from workbench.tui.dialogs.picker import matching
from workbench.tui.keys import ACTIONS
from workbench.tui.messages import Notice, Toast
from workbench.tui.shell import notices
from workbench.tui.shell.palette import choices


async def test_a_toast_replaces_one_that_was_posted_just_before_it(project):
    async with editing(project, "") as app:
        for text in ("Calling it.", "", "It is done."):
            app.app.post_message(Toast(text))
        await app.sees("It is done.")
        assert "Calling it." not in app.screen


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
        await app.sees("漢字", "tokens read", "^q Quit")


async def test_help_and_the_palette_know_every_action(project):
    async with editing(project, "") as app:
        offered = {it.value: it for it in choices(app.app.view)}
        assert offered.keys() == ACTIONS.keys() >= {"promote.save", "review.always"}
        assert offered["script.stop"].faint and not offered["script.run"].faint
        await app.press("f1")
        await app.sees("Run the script")
        assert all(f"{it}\n" in app.app.screen.pane.text for it in ACTIONS)
        await app.press("escape")
        await app.command("search the tools")
        await app.until(lambda: app.app.focused and app.app.focused.id == "search")


async def test_an_action_with_no_key_is_found_in_the_palette_by_its_label(project):
    async with editing(project, "") as app:
        offered = choices(app.app.view)
        for choice in (choice for choice in offered if not choice.key):
            assert choice in matching(offered, ACTIONS[choice.value].description)


async def test_the_palette_leads_to_an_action_or_says_where_it_works(project):
    async with editing(project, "1\n") as app:
        await app.press("f2")
        await app.sees("to search")
        await app.command("comment lines")
        await app.sees("1  # 1")
        await app.command("step over")
        await app.sees("It works in the debugger.")
        await app.command("go to runs")
        await app.sees("No runs yet")
        await app.command("every key")
        await app.sees("In Runs")


async def test_an_error_goes_with_the_next_action_but_not_with_typing(project, monkeypatch):
    monkeypatch.setattr(notices, "_LEAST_SECONDS", 0)
    async with editing(project, "") as app:
        await app.press("ctrl+g")
        await app.sees("made from a successful run")
        await app.press("7", "left")
        await app.sees("1  7", "made from a successful run")
        await app.run()
        await app.loses("made from a successful run")


async def test_the_notice_of_a_sandbox_build_stays_until_the_build_ends(project, monkeypatch):
    ensure, may_end = runtime.ensure, threading.Event()

    async def held(progress, native):
        progress("Building the sandbox.")
        await asyncio.to_thread(may_end.wait, PATIENCE)
        return await ensure(progress, native)

    monkeypatch.setattr(runtime, "ensure", held)
    monkeypatch.setattr(notices, "_LEAST_SECONDS", 0.01)
    async with editing(project, "") as app:
        await app.sees("Building the sandbox.")
        app.app.on_notice(Notice("Later news, which takes longer to read."))
        await app.until(lambda: "" not in app.app._notices._notices)
        await app.sees("Building the sandbox.")
        may_end.set()
        await app.loses("Building the sandbox.")


async def test_a_notice_does_not_take_esc_from_the_view(project):
    async with running(Options(project=project.root)) as app:
        await app.sees("demo servers are used")
        await app.press("escape")
        await app.loses("demo servers are used")
        assert app.tab.results.has_focus_within


async def test_an_error_about_drafts_goes_once_its_cause_is_fixed(project):
    async with editing(project, "") as app:
        folder = app.app.script.open_files.drafts.folder
        await app.until(lambda: list(folder.glob("*.json")))
        shutil.rmtree(folder)
        folder.touch()
        await app.press("1")
        await app.sees("Cannot create")  # The rest wraps where the folder's path makes it.
        folder.unlink()
        await app.loses("Cannot create")


async def test_the_footer_names_no_key_that_a_dialog_or_a_text_box_would_take(project):
    async with editing(project, "") as app:
        await app.sees("^r Run")
        await app.press("ctrl+f")
        await app.loses("^r Run")
        await app.press("escape", "f2")
        await app.sees("/ Search")
        await app.press("/")
        await app.loses("/ Search")


async def test_a_key_given_to_two_actions_is_named(project):
    preferences.preferences_file().write_text('[keys]\nscript.save = "ctrl+o"\ntools.try = "x"\n')
    async with editing(project, "", size=(250, 24)) as app:
        await app.sees('"script.save" and "script.open" both have ^o')
        assert "tools.try" not in app.screen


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
        await app.sees('not trusted yet. Review it with ^p "Trust".', "servers 0/1 ok")
        assert app.bridge.bench.servers.log("mock") == []
        await app.command("trust")
        await app.sees("Trust 1 file")
        await app.press("y")
        await app.sees("servers 1/1 ok")
        await app.listed()
        await app.run()
        assert "mock.orders(" in app.tab.record.stdout  # The first script needs no demo.


async def test_all_of_a_long_config_can_be_read_before_it_is_trusted(project):
    servers = {f"s{n}": {"command": "program", "args": [f"{n}:" + "x" * 40]} for n in range(90)}
    (project.root / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    async with running(Options(project=project.root)) as app:
        await app.sees("read on", " 0:xx")
        await app.press(*["pagedown"] * 8)
        await app.sees("89:xx")


async def test_a_server_s_question_is_a_form(project):
    server = {"command": WARM_PYTHON, "args": [str(ROOT / "tests/support/sdk_server.py")]}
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


async def test_a_page_that_a_server_asks_for_is_opened_only_when_the_user_agrees(
    project, monkeypatch
):
    opened = []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(webbrowser, "open", opened.append)
    server = {"command": WARM_PYTHON, "args": [asking_server.__file__]}
    options = mock_options(project, servers={"pages": server})
    async with running(options, script(project, "await call_tool('pages__connect')\n")) as app:
        await app.press("ctrl+r")
        await app.sees("pages asks", asking_server.PAGE)
        await app.press("enter")
        await app.sees("│ decline", "^r Run")
        await app.press("ctrl+r")
        await app.sees("^s visit")
        await app.press("ctrl+s")
        await app.sees("│ accept")
        await app.until(lambda: opened)
        assert opened == [app.app.clipboard] == [asking_server.PAGE]


async def test_many_failures_raise_the_alert(project, bench):
    async with editing(project, "", size=(120, 40)) as app:
        for _ in range(6):
            await bench.run("1 / 0")
        await app.sees("6 runs failed")


async def test_hints_follow_a_key_as_soon_as_it_is_rebound(project):
    async with editing(project, "") as app:
        await app.listed()
        for key, hint in [("f2", "/ to search"), ("f4", "script in F3"), ("f3", "^r runs")]:
            await app.press(key)
            await app.sees(hint)
        preferences.preferences_file().write_text(
            '[keys]\nscript.run = "f11"\ntools.search = "s"\napp.script = "ctrl+b"\n'
        )
        await app.sees("F11 runs the script", "F11 Run", "^b Script")
        for key, hint in [("f2", "s to search"), ("f4", "script in ^b")]:
            await app.press(key)
            await app.sees(hint)


async def test_a_notice_that_comes_after_the_screens_have_closed_is_dropped(project):
    async with running(mock_options(project)) as app:
        notices = app.app._notices
    notices.show = pytest.fail
    app.app.on_notice(Notice("Too late.", error=True))
    assert not app.app.screen_stack
