"""Help: how a script is written, and every action with its keys and its id."""

from collections.abc import Iterator

from workbench.tui.dialogs.basic import Viewer
from workbench.tui.keys import ACTIONS, PLACES, key_of, keys_of, place_of
from workbench.tui.shell.views import declare_all
from workbench.tui.widgets.styled_text import Part

_SAMPLE = """\
  from servers import drive
  sheet = await drive.get_sheet(sheet_id="orders")  # a tool is a function
  len(sheet["rows"])                # the last expression is the value
"""


class Help(Viewer):
    def __init__(self, view: str) -> None:
        super().__init__("Help", *_parts(view), file_name="keys.txt")


def _parts(view: str) -> Iterator[str | Part]:
    declare_all()
    yield "A script calls tools in a sandbox, and only its output reaches a model.\n\n"
    yield Part(_SAMPLE, language="python")
    yield f"\n^ is Ctrl. Esc and Tab change panes. {key_of('app.palette')} finds any action.\n"
    yield "j and k move down and up in every list.\n"
    yield "Text that you select with the mouse, or double-click, is copied.\n"
    here = [place for place in PLACES.values() if place.view == view]
    for place in dict.fromkeys([*here, *PLACES.values()]):
        yield Part(f"\nIn {place.name}\n", "bold")
        for id, binding in ACTIONS.items():
            if place_of(id) == place:
                yield Part(f"  {' '.join(keys_of(id)):<9} ", "bold blue")
                yield f"{binding.tooltip:<42} "
                yield Part(f"{id}\n", "bright_black")
    yield '\nTo change a key, choose "Rebind keys" in the palette, and give its id a line.\n'
