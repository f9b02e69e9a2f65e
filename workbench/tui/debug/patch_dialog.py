"""The dialog in which a person edits a paused script and continues its run."""

import contextlib

from textual.app import ComposeResult

from workbench.errors import WorkbenchError
from workbench.runs.model.record import RunKind
from workbench.services.runs import LiveRun
from workbench.tui.dialogs.basic import ACCEPT, Dialog, confirm_discard
from workbench.tui.keys import key_of
from workbench.tui.view import in_worker, opens_dialog
from workbench.tui.widgets.python_area import PythonArea

_EDIT_SECONDS = 600  # How long a call that waits for approval then waits for the edit.


def can_patch(run: LiveRun | None) -> bool:
    return bool(run and run.initial_record.kind is RunKind.SCRIPT and (run.stop or run.waiting))


class PatchDialog(Dialog[str]):
    """Edits a paused script, and returns the new run's id. It stays open if the code is refused."""

    AUTO_FOCUS = "TextArea"
    BINDINGS = [ACCEPT]

    def __init__(self, run: LiveRun) -> None:
        record = run.initial_record
        hint = f"{key_of('dialog.accept')} continue, repeating no write"
        super().__init__(f"Edit {record.agent or record.user}'s script", hint, "large")
        self._record = record
        self._area = PythonArea(record.code)
        waiting_at = run.waiting and run.waiting.call.line
        self._line = (run.stop.script_line if run.stop else waiting_at) or 1

    def content(self) -> ComposeResult:
        yield self._area

    @in_worker()
    async def on_mount(self) -> None:
        self._area.move_cursor((self._line - 1, 0), center=True)
        with contextlib.suppress(WorkbenchError):  # Accepting will say why.
            await self.bridge.call(self.bridge.watcher.extend_wait(self._record.id, _EDIT_SECONDS))

    def action_accept(self) -> None:
        async def patch() -> None:
            patching = self.bridge.watcher.patch(self._record.id, self._area.code)
            self.dismiss(await self.bridge.call(patching))

        if not self.is_working("patch"):
            self.attempt(patch, "patch")

    @opens_dialog
    async def action_cancel(self) -> None:  # type: ignore[override]
        if self._area.code == self._record.code or await confirm_discard(self):
            self.dismiss(None)
