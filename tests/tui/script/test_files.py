"""No script is lost, and no file is overwritten unasked."""

import codecs
import json
import sys

import pytest

from tests.support.bench import mock_options
from tests.tui.support import editing, running, script
from workbench.errors import WorkbenchError
from workbench.tui.app import WorkbenchApp
from workbench.tui.script.document import Script
from workbench.tui.script.drafts import Drafts
from workbench.tui.script.open_files import OpenFiles


@pytest.mark.parametrize(
    "encode",
    [
        lambda it: codecs.BOM_UTF8 + it.replace("\n", "\r\n").encode(),
        lambda it: it.encode("utf-16"),
        lambda it: it.encode("utf-16-be"),
    ],
)
def test_a_file_is_saved_as_it_was_encoded(tmp_path, encode):
    path = tmp_path / "a.py"
    path.write_bytes(encode("x = 'é'\n"))
    opened = Script.from_file(path)
    assert opened.code == "x = 'é'\n"
    opened.code += "x\n"
    opened.save(path)
    assert path.read_bytes() == encode("x = 'é'\nx\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"x = '\xe9'\n", "not valid UTF-8"), (b"#" * 5_000_000, "limit of 4 MB")],
    ids=["latin-1", "large"],
)
def test_a_file_that_cannot_be_read_is_refused_before_the_app_opens(project, data, cause):
    (project.root / "a.py").write_bytes(data)
    with pytest.raises(WorkbenchError, match=cause):
        WorkbenchApp(mock_options(project), project.root / "a.py")


async def test_odd_characters_survive_an_edit_and_never_reach_the_terminal(project):
    code = "x = 'a\u2028b\x0c\x1b[2J'\n"
    async with editing(project, code) as app:
        await app.press("space", "backspace", "down", "1", "ctrl+s")
        await app.sees("Saved")
        assert "\x1b" not in app.screen
    assert (project.root / "script.py").read_text() == code + "1"


async def test_a_change_on_disk_is_reloaded_or_asked_about(project):
    path = project.root / "script.py"
    async with editing(project, "1\n") as app:
        path.write_text("'theirs'\n")
        await app.sees("'theirs'")
        await app.type("#")
        await app.sees("script.py *")
        path.write_text("'again'\n")
        await app.press("ctrl+s")
        await app.sees("has changed on disk")
        await app.press("enter")
        await app.loses("has changed on disk")
        assert path.read_text() == "'again'\n"
        await app.press("ctrl+s")
        await app.sees("has changed on disk")
        await app.press("tab", "tab", "enter")
        await app.sees("Saved")
    assert path.read_text() == "#'theirs'\n"


async def test_scripts_are_opened_switched_saved_and_closed(project):
    async with editing(project, "'first'\n") as app:
        await app.press("ctrl+o")
        await app.sees("example")
        await app.type("month\n")
        await app.sees("script.py · orders_by_month")
        await app.press("ctrl+n", "7", "ctrl+pagedown")
        await app.sees("'first'", "untitled *")
        await app.press("ctrl+pageup", "f12")
        await app.sees("not saved")
        await app.press("enter")
        await app.sees("workspace/untitled.py")
        await app.press("enter")
        await app.until(lambda: len(app.app.script.open_files.scripts) == 2)
    assert (project.workspace / "untitled.py").read_text() == "7"


async def test_a_draft_comes_back_with_its_breakpoints(project):
    async with running(mock_options(project), script(project, "1\n")) as app:
        await app.press("2", "f9", "ctrl+q")
    async with running(mock_options(project)) as app:
        await app.sees("script.py *", "●  1  21")
    assert (project.root / "script.py").read_text() == "1\n"


def test_two_apps_keep_their_own_drafts_and_the_next_gets_both(project):
    first, second = Drafts(project), Drafts(project)
    first.keep([Script("a", "1")])
    assert second.restore() == []
    second.keep([Script("b", "2")])
    first.close()
    second.close()
    third = Drafts(project)
    both = third.restore()
    third.keep(both)
    third.close()
    assert sorted(it.code for it in both) == ["1", "2"]
    assert len(list(third.folder.glob("*.json"))) == 1


def test_drafts_are_restored_after_a_crash_left_their_lock_file(project):
    crashed = Drafts(project)
    crashed.keep([Script("a", "1")])
    crashed.close()
    [file] = crashed.folder.iterdir()
    file.with_suffix(".lock").touch()
    drafts = Drafts(project)
    assert [script.code for script in drafts.restore()] == ["1"]
    assert Drafts(project).restore() == []
    drafts.close()


def test_restoring_drafts_after_a_clean_exit_imports_no_lock_library(project, monkeypatch):
    drafts = Drafts(project)
    drafts.keep([Script("a", "1")])
    drafts.close()
    monkeypatch.setitem(sys.modules, "filelock", None)
    assert [script.code for script in Drafts(project).restore()] == ["1"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (json.dumps({"version": 2}), "from a newer"),
        ("{", "damaged"),
        ("[" * 100_000, "damaged"),
        (json.dumps({"version": 1, "scripts": [vars(Script(cursor=(1e999, 0)))]}), "damaged"),
    ],
    ids=["newer", "cut", "deep", "infinite"],
)
def test_drafts_that_cannot_be_used_are_named_and_left_alone(project, text, said):
    path = Drafts(project).folder / "other.json"
    path.write_text(text)
    shelf = OpenFiles(project, None)
    shelf.keep(shelf.scripts[0])
    shelf.drafts.close()
    assert said in shelf.problems
    assert path.read_text() == text


async def test_open_scripts_come_back_in_their_order_and_are_chosen_by_a_click(project):
    options = mock_options(project)
    async with running(options, script(project, "# first\n")) as app:
        await app.press("ctrl+n", "#", "2", "ctrl+n", "#", "3", "ctrl+pageup")
        await app.sees("1  #2")
    async with running(options) as app:
        await app.sees("script.py · untitled * · untitled 2 *", "1  #2")
        await app.click("script.py")
        await app.sees("# first")


async def test_a_script_saved_under_a_bare_name_can_be_found_again(project):
    async with editing(project, "") as app:
        await app.press("ctrl+n", "1", "ctrl+s")
        await app.type("claimed\n")
        await app.sees("Saved claimed.py")
        await app.press("f12", "ctrl+o")
        await app.sees("Open a script", "│  claimed.py")
    assert (project.root / "claimed.py").read_text() == "1"
