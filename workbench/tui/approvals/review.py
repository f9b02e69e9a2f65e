"""The dialogs in which one waiting call is read whole, edited and answered."""

from collections.abc import Callable, Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Button, Static

from workbench.catalog.tools.arguments import validate
from workbench.errors import WorkbenchError
from workbench.runs.model.approval import ApprovalScope, Decision
from workbench.runs.output.waiting_call import Field, argument_fields, context_fields
from workbench.text import HIDDEN, Json, compact
from workbench.tui.approvals.pending import PendingApproval
from workbench.tui.dialogs.basic import AskText, Dialog, EditJson, buttons
from workbench.tui.keys import action, key_of
from workbench.tui.text import one_line
from workbench.tui.view import styles
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.text_pane import TextPane

_MAX_EDITED = 64_000  # Characters. More would freeze the editor.
_ANSWERS = [
    action("review.once", "a", "Allow once", does="allow('once')"),
    action("review.run", "r", "For this run", "Allow its tool for this run", does="allow('run')"),
    action("review.always", "!", "Always", "Always allow its tool", does="allow('always')"),
    action("review.edit", "e", "Edit", "Edit its arguments, and allow it"),
    action("review.deny", "x", "Deny", "Deny it, with a reason"),
]


async def ask_deny_reason(
    opener: Widget, approval: PendingApproval, then: Callable[[Decision], object]
) -> None:
    def given(reason: str | None) -> None:
        if reason is not None:
            then(Decision(False, reason=reason.strip()))

    call = approval.waiting.call
    arguments = one_line(compact(call.arguments), width=140).plain
    detail = f"{arguments}\n\nWhy? The agent reads this. Optional."
    await opener.app.push_screen(AskText(f"Deny {call.tool}", "", detail), given)


def _parts(fields: list[Field]) -> Iterator[Part]:
    for field in fields:
        yield Part(field.head, "bold")
        yield Part(field.body, language=field.language)


class Review(Dialog[Decision]):
    """Shows one call. It never moves on to another, even if this one is answered elsewhere."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "TextPane"  # Not a button, so that a stray Enter answers nothing.
    BINDINGS = list(_ANSWERS)

    def __init__(self, approval: PendingApproval) -> None:
        super().__init__(f"{approval.who} asks to call {approval.waiting.call.tool}")
        self._approval = approval
        self._call = approval.waiting.call
        self._tool = self.bench.catalog.get(self._call.tool)
        self._about = Static(id="about")
        self._arguments = TextPane(id="arguments")
        self._context_pane = TextPane(id="context")
        self.add_class("large")
        self._choices = {f"{key_of(key.id or '')} {key.description}": key for key in _ANSWERS}

    def content(self) -> ComposeResult:
        yield self._about
        yield self._arguments
        yield self._context_pane
        yield buttons(*self._choices)

    def on_mount(self) -> None:
        self._arguments.show(*_parts(argument_fields(self._call.arguments)))
        context = context_fields(self._approval.waiting)
        self._context_pane.show(*_parts(context))
        self._context_pane.display = bool(context)
        self._tick()
        self.set_interval(0.25, self._tick)

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        await self.run_action(self._choices[event.button.name or ""].action)

    def action_allow(self, scope: str) -> None:
        self.dismiss(Decision(True, ApprovalScope(scope)))

    async def action_deny(self) -> None:
        await ask_deny_reason(self, self._approval, self.dismiss)

    async def action_edit(self) -> None:
        def edited(arguments: Json | None) -> None:
            if arguments is not None:
                self.dismiss(Decision(True, arguments=arguments))

        if len(compact(self._call.arguments)) > _MAX_EDITED:
            self.show_error(WorkbenchError("These are too long to edit. Deny it, and say why."))
            return
        title = f"Arguments of {self._call.tool}"
        editor = EditJson(title, self._call.arguments, accept="Allow", check=self._check)
        await self.app.push_screen(editor, edited)

    def _check(self, arguments: Json) -> None:
        if HIDDEN in compact(arguments):
            raise WorkbenchError("[secret] hides a credential, and would be sent as it is written.")
        if self._tool:
            validate(self._tool, arguments)

    def _tick(self) -> None:
        run_id, _ = self._approval.call_key
        run = self.bridge.watcher.runs.get(run_id)
        waits = run is not None and run.waiting == self._approval.waiting
        state = self._approval.time_left if waits else Text("It waits no longer.", "bold red")
        lines = [Text.assemble(one_line(f"Run {run_id} · ", "dim"), " ", state)]
        if self._tool:
            marked = Text("Marked destructive. " if self._tool.destructive else "", "red")
            lines.append(marked + one_line(self._tool.description, width=120))
        self._about.update(Text("\n").join(lines))
