"""The actions of the Script view, and their keys."""

from textual.binding import Binding, BindingType

from workbench.tui.keys import action


def _key(
    name: str, keys: str, label: str, help: str = "", *, show: bool = False, does: str = ""
) -> Binding:
    # With priority, since the editor would take many of these keys for itself.
    return action(f"script.{name}", keys, label, help, show=show, priority=True, does=does)


def _errand(name: str, keys: str, label: str, help: str, *, show: bool = False) -> Binding:
    return _key(name, keys, label, help, show=show, does=f"errand('{name}')")


KEYS: list[BindingType] = [
    _key("run", "ctrl+r,f5", "Run", "Run the script", show=True),
    _key("stop", "f8", "Stop", "Stop the run", show=True),
    _key("save", "ctrl+s", "Save", "Save the script", show=True),
    _key("open", "ctrl+o", "Open", "Open a script or an example", show=True),
    _errand("tool", "ctrl+t", "Tool", "Insert a call to a tool", show=True),
    _errand("promote", "ctrl+g", "Promote", "Promote the script to a skill", show=True),
    _key("new", "ctrl+n", "New", "New script", show=True),
    _key("breakpoint", "f9", "Break", "Breakpoint on or off", show=True),
    _errand("condition", "shift+f9", "Condition", "Breakpoint with a condition"),
    _key("debug", "shift+f5", "Debug", "Debug from the first line", does="run('debug')"),
    _errand("args", "", "Args", "Run with arguments"),
    _key("dry_run", "", "Dry run", "Dry run: only read-only calls", does="run('dry run')"),
    _key(
        "replay",
        "ctrl+l",
        "Replay",
        "Replay it on the last run's results",
        does="run('replay')",
    ),
    _key(
        "live", "", "Live replay", "Live replay: also make any new calls", does="run('live replay')"
    ),
    _key("resume", "", "Resume", "Resume: reuse the calls already made", does="run('resumed')"),
    _key("save_as", "", "Save as", "Save as another file", does="save(True)"),
    _key("close", "f12", "Close", "Close the script"),
    _key("next", "ctrl+pagedown", "Next", "Next open script", does="step(1)"),
    _key("previous", "ctrl+pageup", "Previous", "Previous open script", does="step(-1)"),
    _errand("find", "ctrl+f", "Find", "Find in the script"),
    _errand("replace", "ctrl+backslash", "Replace", "Replace in the script"),
    _errand("line", "ctrl+j", "Line", "Go to a line"),
    _key("complete", "ctrl+@", "Complete", "Complete at the cursor"),
    _errand("external", "f10", "$EDITOR", "Edit in $EDITOR"),
    _errand("copy", "", "Copy", "Copy the script"),
]
