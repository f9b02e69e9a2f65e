"""Mends what Textual gets wrong about a real terminal: pasted escapes, and a hang-up."""

import asyncio
import os
import signal
from collections.abc import Callable, Iterable

from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.drivers import linux_driver
from textual.events import Paste
from textual.message import Message

_HANG_UP_SECONDS = 10


class WholePastes(XTermParser):
    """Textual's parser reads what follows an ESC in pasted text as keys, and acts on them."""

    _pasting = False
    _held = ""  # The paste so far; or else the last input, in which its opening may have begun.

    def feed(self, data: str) -> Iterable[Message]:
        if not data:  # The end of the input.
            yield from super().feed(data)
        while data:
            mark = BRACKETED_PASTE_END if self._pasting else BRACKETED_PASTE_START
            known, seen = len(self._held), self._held + data
            at = seen.find(mark, max(known - len(mark), 0))
            end = len(seen) if at < 0 else at + len(mark)
            if not self._pasting:
                yield from super().feed(seen[known:end])
            elif at >= 0:
                list(super().feed(mark))  # It gives an empty paste.
                yield Paste(seen[:at].replace("\0", ""))
            if at < 0:
                self._held, data = seen if self._pasting else seen[-len(mark) :], ""
            else:
                self._held, data, self._pasting = "", seen[end:], not self._pasting


def keep_pastes_whole() -> None:
    """Call it before the app starts. The driver offers no other way to choose its parser."""
    vars(linux_driver)["XTermParser"] = WholePastes


def end_on_signals(end: Callable[[], object]) -> None:
    def hang_up() -> None:
        # Writing to a closed terminal ends Textual's writer, which it then waits on for ever.
        with open(os.devnull, "w") as nowhere:
            for descriptor in (1, 2):
                os.dup2(nowhere.fileno(), descriptor)
        signal.alarm(_HANG_UP_SECONDS)  # In case such a write has been made already.
        end()

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, end)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hang_up)
