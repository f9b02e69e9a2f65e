"""The palette: every action with its key, those of the view in sight first."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.dom import DOMNode
from textual.widget import Widget

from workbench.tui.keys import ACTIONS, keys_of
from workbench.tui.shell.views import VIEWS, view_class
from workbench.tui.widgets.picker import Choice, Picker, matching

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp


@dataclass(frozen=True)
class Command:
    binding: Binding
    owner: DOMNode | str  # Or the name of a view that is out of sight.


def declared(owner: type[DOMNode]) -> list[Binding]:
    ids = {
        it.id
        for base in owner.__mro__
        for it in vars(base).get("BINDINGS", ())
        if isinstance(it, Binding)
    }
    return [it for id, it in ACTIONS.items() if id in ids]


def commands(app: "WorkbenchApp") -> Iterator[Command]:
    focused = app.focused.ancestors_with_self if app.focused else []
    in_sight = [it for it in app.screen.walk_children(Widget) if it.region]
    for node in (app.view, *focused, *in_sight, app):
        for binding in declared(type(node)):
            if app._check_action_state(binding.action, node):
                yield Command(binding, node)
    for name in VIEWS:
        if app.views.get(name) is not app.view:
            yield from (Command(it, name) for it in declared(view_class(name)))


async def open_palette(app: "WorkbenchApp") -> None:
    choices: dict[str, Choice[Command]] = {}
    for it in commands(app):
        id = it.binding.id or ""
        where = f"in {it.owner.capitalize()}" if isinstance(it.owner, str) else ""
        choices.setdefault(id, Choice(it, it.binding.tooltip, where, " ".join(keys_of(id))))
    listed = list(choices.values())

    async def perform(chosen: Command | None) -> None:
        if chosen:
            owner = chosen.owner
            node = await app.show_view(owner) if isinstance(owner, str) else owner
            node.call_later(app.run_action, chosen.binding.action, node)

    await app.push_screen(Picker("Commands", lambda it: matching(listed, it)), perform)
