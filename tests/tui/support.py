"""Drives the real app with Textual's pilot, and reads its screen as a person would."""

import asyncio
import os
import re
import threading
from contextlib import asynccontextmanager, contextmanager
from unittest import mock

from rich.cells import cell_len
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode
from textual import events
from textual._context import visible_screen_stack

from tests.support.bench import mock_options
from workbench.tui.app import WorkbenchApp

PATIENCE = float(os.environ.get("TEST_PATIENCE", 90))  # Seconds. The first run builds the sandbox.
SIZES = [(80, 24), (120, 40)]


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.bridge = pilot.app.bridge
        self._seen = set()  # Every screen that the test has looked at.

    @property
    def screen(self):
        """The text on the screen, dialogs included."""
        visible_screen_stack.set(self.app._background_screens)  # Or a dialog may hide them.
        strips = self.app.screen._compositor.render_strips()
        screen = "\n".join(strip.text.rstrip() for strip in strips)
        self._seen.add(screen)
        return screen

    @property
    def tab(self):
        return self.app.script.tab

    @property
    def editor(self):
        return self.tab.editor

    async def run(self):
        """Run the editor's script to its end."""
        before = self.tab.record
        await self.press("ctrl+r")
        await self.until(lambda: self.tab.record not in (None, before) and not self.tab.busy)

    async def listed(self):
        await self.until(lambda: self.bridge.bench.catalog.tools())

    async def press(self, *keys):
        """Press keys, and let the widgets handle each.

        The pilot would wait twice after each key for the whole process to be idle. That takes
        40 ms at least, and 2 s while the core's thread is at work.
        """
        with mock.patch("textual.app.wait_for_idle", lambda _: self.pilot.pause(0)):
            await self.pilot.press(*keys)
        await self.pilot.pause(0.02)

    async def type(self, text):
        await self.press(*("enter" if it == "\n" else it for it in text))

    def burst(self, *keys):
        """All at once, as over a slow link. The pilot would wait for the app between them."""
        for it in keys:
            self.app.post_message(events.Key(it, it if len(it) == 1 else None))

    def cell_of(self, text):
        """The column and row where the text last begins."""
        *above, line = self.screen[: self.screen.rindex(text)].split("\n")
        return cell_len(line), len(above)

    async def click(self, text):
        """Click a text once it has stopped moving. A new layout comes a frame after new text."""
        before = None
        while before != (cell := self.cell_of(text)):
            before = cell
            await self.pilot.pause(0.05)
        await self.pilot.click(offset=cell)

    async def drag(self, first, last):
        """With the mouse, from the start of one text to the end of another."""
        start, (column, row) = self.cell_of(first), self.cell_of(last)
        await self.pilot.mouse_down(offset=start)
        await self.pilot.hover(offset=(column + cell_len(last) - 1, row))
        await self.pilot.mouse_up(offset=(column + cell_len(last) - 1, row))

    async def until(self, condition, seconds=PATIENCE):
        try:
            async with asyncio.timeout(seconds):
                while not (found := condition()):
                    assert self.app._exception is None, repr(self.app._exception)
                    await asyncio.sleep(0.02)
        except TimeoutError:
            raise AssertionError(f"The condition never held. The screen:\n{self.screen}") from None
        return found

    async def sees(self, *texts, seconds=PATIENCE):
        await self.until(lambda: all(map(self.screen.__contains__, texts)), seconds)

    async def loses(self, text):
        """Wait for a text to go. The test must have seen it, so a typo cannot pass."""
        screens = {self.screen, *self._seen}
        assert any(text in screen for screen in screens), f"{text!r} was never on the screen."
        await self.until(lambda: text not in self.screen)
        self._seen = {screen for screen in self._seen if text not in screen}

    async def command(self, words):
        """Choose an action in the palette."""
        await self.press("ctrl+p")
        await self.sees("Type to search")
        self.app.screen.query_one("Input").value = words
        await self.press("enter")


@asynccontextmanager
async def running(options, file=None, size=(80, 24)):
    app = WorkbenchApp(options, file)
    async with app.run_test(size=size, notifications=True) as pilot:
        driver = Driver(pilot)
        await driver.until(app.opened.is_set)
        yield driver


@contextmanager
def held(owner, method):
    """Within the block, threads that call this method wait."""
    real, free = getattr(owner, method), threading.Event()

    def waiting(*args, **kwargs):
        free.wait(PATIENCE)
        return real(*args, **kwargs)

    with mock.patch.object(owner, method, waiting):
        try:
            yield
        finally:
            free.set()


def script(project, code):
    path = project.root / "script.py"
    path.write_text(code)
    return path


def editing(project, code, settings="", size=(80, 24)):
    """The app on the mock server, with this code in the editor."""
    return running(mock_options(project, settings), script(project, code), size)


class TextSnapshot(SingleFileSnapshotExtension):
    _file_extension = "txt"
    _write_mode = WriteMode.TEXT


def steady(screen, *ids):
    """The screen without what varies: these ids, clocks, and durations with their padding."""
    for it in ids:
        screen = screen.replace(it, "#" * len(it))
    screen = re.sub(r"\b\d\d:\d\d(:\d\d)?\b", lambda it: re.sub(r"\d", "0", it[0]), screen)
    screen = re.sub(r"[ ─]*([a-z]+,)? *\b\d+(\.\d)? m?s\b[ ─]*", r" \1 TIME ", screen)
    return re.sub(r"─+(?= [^─\n]* TIME )", "─", screen)  # A border's length makes up for a time's.


def assert_snapshot(snapshot, driver, *ids, hide=None):
    """Compare the screen with the stored one. `pytest --snapshot-update` stores it.

    `hide` is a pattern for whatever else varies.
    """
    screen = re.sub(hide, "…", driver.screen) if hide else driver.screen
    screen = steady(screen, *ids) + "\n"
    assert screen == snapshot(extension_class=TextSnapshot), f"The screen:\n{screen}"
