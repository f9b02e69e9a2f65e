"""The Find, Replace and Go to line dialogs of a text area."""

import re
from collections.abc import Mapping

from textual.widgets.text_area import Selection

from workbench.errors import WorkbenchError
from workbench.text import plural
from workbench.tui.dialogs.basic import AskText
from workbench.tui.dialogs.form import Field, Form, yes_or_no
from workbench.tui.keys import key_of
from workbench.tui.messages import Toast
from workbench.tui.widgets.code_area import CodeArea

_FIELDS = (
    Field("old", "Replace", "this text, in this letter case", exact=True),
    Field("new", "With", "nothing", exact=True),
    Field("words", "Whole words only", "yes or no"),
)


async def find(area: CodeArea) -> None:
    """Select the next match, ignoring case and wrapping at the end."""
    if not (query := await area.app.push_screen_wait(AskText("Find", _default_text(area)))):
        return
    area.last_search, pattern = query, re.compile(re.escape(query), re.IGNORECASE)
    matches = [
        Selection((row, match.start()), (row, match.end()))
        for row, line in enumerate(area.document.lines)
        for match in pattern.finditer(line)
    ]
    if matches:
        at = next((at for at, match in enumerate(matches) if match.start >= max(area.selection)), 0)
        area.selection = matches[at]
        message = f"Match {at + 1:,} of {len(matches):,}."
    else:
        message = f'"{query}" is not here.'
    area.app.post_message(Toast(message))


async def replace(area: CodeArea) -> None:
    """Replace every match as one undo step, only in the selection if that spans lines."""
    start, end = sorted(area.selection)
    within = start[0] != end[0]
    if not within:
        start, end = (0, 0), area.document.end
    text = area.get_text_range(start, end)

    def read(values: Mapping[str, str]) -> tuple[str, int]:
        if not (old := values["old"]):
            raise WorkbenchError("Give the text to replace.")
        pattern = re.escape(old)
        if yes_or_no(values["words"], "to leave longer words alone"):
            pattern = rf"(?:(?<!\w)|(?!\w)){pattern}(?:(?!\w)|(?<!\w))"
        replaced, count = re.subn(pattern, lambda _: values["new"], text)
        if not count:
            raise WorkbenchError(f'"{old}" is not {"in the selection" if within else "here"}.')
        area.last_search = old
        return replaced, count

    lead = "Every match in the selection." if within else "Every match. A selection narrows it."
    form = Form("Replace", lead, _FIELDS, read, {"old": _default_text(area)})
    if (answer := await area.app.push_screen_wait(form)) is None:
        return
    if area.get_text_range(start, end) != text:
        raise WorkbenchError("The file changed meanwhile, so nothing was replaced.")
    cursor = area.cursor_location
    area.history.checkpoint()
    area.replace(answer[0], start, end)
    area.history.checkpoint()
    area.move_cursor(cursor)
    message = f"Made {plural(answer[1], 'replacement')}. {key_of('editor.undo')} undoes it."
    area.app.post_message(Toast(message))


async def go_to_line(area: CodeArea) -> None:
    last = area.document.line_count

    def row_of(typed: str) -> int:
        if not (re.fullmatch(r"\s*[0-9]{1,9}\s*", typed) and 1 <= int(typed) <= last):
            raise WorkbenchError(f"Give a line from 1 to {last:,}.")
        return int(typed) - 1

    if typed := await area.app.push_screen_wait(AskText("Go to line", check=row_of)):
        area.move_cursor((row_of(typed), 0), center=True)


def _default_text(area: CodeArea) -> str:
    selected = area.selected_text
    return selected if selected and "\n" not in selected else area.last_search
