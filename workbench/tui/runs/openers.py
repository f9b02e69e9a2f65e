"""Keys after which the user goes on typing somewhere else."""

from functools import partial

from workbench.tui.keys import action

# With priority, the dialog or the line has the focus before the next key is handed out.
opener = partial(action, priority=True)
