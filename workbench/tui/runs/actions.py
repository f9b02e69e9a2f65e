"""The Runs view's actions on the selected run."""

import asyncio
import json
from functools import partial

from workbench.errors import WorkbenchError
from workbench.runs.model.record import RunRecord, RunStatus, title_of
from workbench.tui.dialogs.basic import Confirm, Viewer
from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.dialogs.reveal import show_revealed
from workbench.tui.messages import OpenInEditor, Toast
from workbench.tui.runs import summary
from workbench.tui.runs.result_tree import ResultDialog
from workbench.tui.view import View
from workbench.tui.widgets import clipboard

_MAX_OFFERED = 500


async def edit(view: View, run: RunRecord) -> None:
    line = (run.error and run.error.line) or 1
    view.post_message(OpenInEditor(run.code, f"run {run.id}", run.args, run.id, line))


async def promote(view: View, run: RunRecord) -> None:
    from workbench.tui.skills.promote import PromoteDialog

    if run.status is not RunStatus.OK:
        reason = f"Only a run that succeeded can be promoted, and its status is {run.status}."
        raise WorkbenchError(reason)
    await view.app.push_screen(PromoteDialog(run.id))


async def cancel(view: View, run: RunRecord) -> None:
    detail = f"{run.agent or run.user}'s script ends now. Calls that it has made stay made."
    question = Confirm(f"Cancel run {run.id}?", detail, "Cancel it", "Let it run")
    if await view.app.push_screen_wait(question):
        await view.bridge.call(view.bridge.watcher.cancel(run.id))


async def replay(view: View, run: RunRecord) -> None:
    request = await asyncio.to_thread(view.bench.runs.replay, run.id)
    view.post_message(Toast(f"Replaying {run.id}."))
    again = await view.bridge.call(view.bench.runs.start(request, reveal=True))
    parts = await asyncio.to_thread(summary.replayed, await view.bridge.call(again.wait()))
    view.post_message(Toast(""))
    if view.display:
        await view.app.push_screen(Viewer(f"Replay of {run.id}", *parts))


async def compare(view: View, run: RunRecord) -> None:
    """Show how the run differs from another. Its parent, and runs like it, are offered first."""
    runs = await asyncio.to_thread(view.bench.runs.list, _MAX_OFFERED, reveal=True)
    others = [other for other in runs if other.id != run.id and not other.status.live]
    if run.status.live or not others:
        raise WorkbenchError("A comparison takes two runs that have ended.")
    title = title_of(run.code)
    others.sort(key=lambda other: (other.id != run.parent, other.title != title))
    choices = [Choice(other.id, other.title, other.status, other.id) for other in others]
    picker = Picker(f"Compare run {run.id} with", partial(matching, choices))
    if other_id := await view.app.push_screen_wait(picker):
        other = await asyncio.to_thread(view.bench.runs.get, other_id, reveal=True)
        before, after = sorted((other, run), key=lambda record: record.started)
        parts = await asyncio.to_thread(summary.comparison, before, after)
        await view.app.push_screen(Viewer(f"From run {before.id} to run {after.id}", *parts))


async def value(view: View, run: RunRecord) -> None:
    await view.app.push_screen(ResultDialog(f"The value of run {run.id}", run.value))


async def reveal(view: View, run: RunRecord) -> None:
    await show_revealed(view, run.output)


async def copy(view: View, run: RunRecord) -> None:
    clipboard.copy(view, await asyncio.to_thread(_as_json, run))


async def export(view: View, run: RunRecord) -> None:
    """Write the record as JSON, or the run's value in any other format."""
    text = await asyncio.to_thread(_as_json, run)
    await view.shell.export(text, f"run-{run.id}.json", "" if run.value is None else run.value)


def _as_json(run: RunRecord) -> str:
    return json.dumps(run.to_json(), indent=2, ensure_ascii=False) + "\n"


BY_NAME = {
    work.__name__: work for work in (edit, promote, cancel, compare, value, reveal, copy, export)
}
