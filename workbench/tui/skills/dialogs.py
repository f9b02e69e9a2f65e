"""The dialogs that review a draft or a change, and that edit one of a skill's files."""

from collections.abc import Iterable

from textual.widget import Widget
from textual.widgets import Button

from workbench.errors import WorkbenchError
from workbench.skills.model.results import EditResult
from workbench.skills.model.skill import Skill
from workbench.text import decode
from workbench.tui.dialogs import find_replace
from workbench.tui.dialogs.basic import Dialog, buttons, confirm_discard
from workbench.tui.keys import action, hints, key_of
from workbench.tui.view import opens_dialog
from workbench.tui.widgets.code_area import CodeArea
from workbench.tui.widgets.python_area import PythonArea
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.text_pane import TextPane

_LARGEST_EDITED = 256 * 1024
_SEEKING = {
    "find": find_replace.find,
    "replace": find_replace.replace,
    "line": find_replace.go_to_line,
}


class ReviewChange(Dialog[bool]):
    """Shows files or a diff, and returns whether the user agrees to what `verb` says."""

    AUTO_FOCUS = "TextPane"
    BINDINGS = [
        # Not the key that opens it, which held or doubled would approve what nobody has read.
        action("review.agree", "A", "Approve", "Agree to the skill or change under review")
    ]

    def __init__(self, title: str, parts: list[Part], verb: str) -> None:
        super().__init__(title, f"{key_of('review.agree')} {verb.lower()}", "large")
        self._pane, self._parts, self._verb = TextPane(), parts, verb

    def content(self) -> Iterable[Widget]:
        yield from (self._pane, buttons("Cancel", self._verb))

    def on_mount(self) -> None:
        self._pane.show(*self._parts)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name == self._verb)

    def action_agree(self) -> None:
        self.dismiss(True)


class EditFile(Dialog[EditResult]):
    """Edits one of a skill's files, and saves it as the skill's next version."""

    BINDINGS = [
        action("edit.save", "ctrl+s", "Save", "Save the skill's file", priority=True),
        *(
            action(f"edit.{name}", key, help, priority=True, does=f"seek('{name}')")
            for name, key, help in (
                ("find", "ctrl+f", "Find in the skill's file"),
                ("replace", "ctrl+backslash", "Replace in the skill's file"),
                ("line", "ctrl+j", "Go to a line of the skill's file"),
            )
        ),
    ]

    def __init__(self, skill: Skill, file: str) -> None:
        hint = hints({f"edit.{name}": name for name in ("save", *_SEEKING)})
        super().__init__(f"{skill.name}/{file}", hint, "large")
        content = skill.files.get(file, b"")
        if len(content) > _LARGEST_EDITED:
            raise WorkbenchError(f"{skill.path / file} is large. Open it in your own editor.")
        self._skill, self._file = skill, file
        self._original = text = decode(content, str(skill.path / file))
        self._area = PythonArea(text) if file.endswith(".py") else CodeArea(text, language=None)

    def content(self) -> Iterable[Widget]:
        yield self._area

    @opens_dialog
    async def action_seek(self, how: str) -> None:
        await _SEEKING[how](self._area)

    def action_save(self) -> None:
        async def save() -> None:
            now = self.bench.skills.get(self._skill.name)
            clash = now.files.get(self._file) != self._skill.files.get(self._file)
            self._skill = now
            if clash:
                raise WorkbenchError("It was changed elsewhere meanwhile. Save again to overwrite.")
            edit = self.bench.skills.edit(now, self._file, self._area.code)
            self.dismiss(await self.bridge.call(edit))

        if not self.is_working("save"):
            self.attempt(save, "save")

    @opens_dialog
    async def action_cancel(self) -> None:  # type: ignore[override]
        if self._area.code == self._original or await confirm_discard(self):
            self.dismiss(None)
