"""The actions of the Script view, and their keys."""

from textual.binding import Binding, BindingType

from workbench.tui.keys import action
from workbench.tui.script.tab import CellMode, RunMode


def _key(
    name: str, keys: str, label: str, help: str = "", *, show: bool = False, does: str = ""
) -> Binding:
    # With priority, since the editor would take many of these keys for itself.
    return action(f"script.{name}", keys, label, help, show=show, priority=True, does=does)


def _on_tab(name: str, keys: str, label: str, help: str, *, show: bool = False) -> Binding:
    return _key(name, keys, label, help, show=show, does=f"on_tab('{name}')")


def _run(name: str, keys: str, label: str, help: str, mode: RunMode) -> Binding:
    return _key(name, keys, label, help, does=f"run('{mode}')")


def _cells(name: str, keys: str, label: str, help: str, does: str) -> Binding:
    show = bool(keys)
    return action(
        f"script.{name}", keys, label, help, show=show, priority=True, does=does, yields=True
    )


def _run_cells(name: str, keys: str, label: str, help: str, mode: CellMode) -> Binding:
    return _cells(name, keys, label, help, f"run_cells('{mode}')")


KEYS: list[BindingType] = [
    _key("run", "ctrl+r,f5", "Run", "Run the script", show=True),
    _key("stop", "f8", "Stop", "Stop the run", show=True),
    _run_cells("cell", "ctrl+k,ctrl+enter", "Cell", "Run cell", CellMode.RUN),
    _run_cells(
        "cell_advance", "ctrl+e,shift+enter", "Advance", "Run cell and advance", CellMode.ADVANCE
    ),
    _cells(
        "variables",
        "ctrl+right_square_bracket,f11",
        "Vars",
        "List the cells' variables",
        "on_tab('variables')",
    ),
    _run_cells("cells_above", "", "Run to here", "Run to here: the outdated cells", CellMode.ABOVE),
    _run_cells("cell_debug", "", "Debug cell", "Debug cell", CellMode.DEBUG),
    _cells("restart", "", "Restart", "Restart the cells afresh: no variables", "on_tab('restart')"),
    _on_tab("new_cell", "", "New cell", "New cell at this line: # %%"),
    _key("save", "ctrl+s", "Save", "Save the script", show=True),
    _key("open", "ctrl+o", "Open", "Open a script or an example", show=True),
    _on_tab("tool", "ctrl+t", "Tool", "Insert a call to a tool", show=True),
    _on_tab("promote", "ctrl+g", "Promote", "Promote the script to a skill", show=True),
    _key("new", "ctrl+n", "New", "New script", show=True),
    _key("breakpoint", "f9", "Break", "Breakpoint on or off", show=True),
    _on_tab("condition", "shift+f9", "Condition", "Breakpoint with a condition"),
    _run("debug", "shift+f5", "Debug", "Debug from the first line", RunMode.DEBUG),
    _on_tab("args", "", "Arguments", "Run with arguments"),
    _run("dry_run", "", "Dry run", "Dry run: only read-only calls", RunMode.DRY),
    _run("replay", "ctrl+l", "Replay", "Replay it on the last run's results", RunMode.REPLAY),
    _run("live", "", "Live replay", "Live replay: also make any new calls", RunMode.LIVE),
    _run("resume", "", "Resume", "Resume: reuse the calls already made", RunMode.RESUME),
    _run("resume_send", "", "Send it", "Resume, and send the write in doubt", RunMode.SEND),
    _run("resume_done", "", "It was done", "Resume: the write in doubt was done", RunMode.DONE),
    _key("save_as", "", "Save as", "Save as another file", does="save(True)"),
    _key("close", "f12", "Close", "Close the script"),
    _key("next", "ctrl+pagedown", "Next", "Next open script", does="step(1)"),
    _key("previous", "ctrl+pageup", "Previous", "Previous open script", does="step(-1)"),
    _on_tab("find", "ctrl+f", "Find", "Find in the script"),
    _on_tab("replace", "ctrl+backslash", "Replace", "Replace in the script"),
    _on_tab("line", "ctrl+j", "Line", "Go to a line"),
    _key("complete", "ctrl+@", "Complete", "Complete at the cursor"),
    _on_tab("external", "f10", "$EDITOR", "Edit in $EDITOR"),
    _on_tab("copy", "", "Copy", "Copy the script"),
]
