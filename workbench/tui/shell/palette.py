"""The palette: every action with its key, those that apply now first."""

from collections.abc import Iterator
from functools import partial

from textual import actions
from textual.binding import Binding
from textual.dom import DOMNode

from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.keys import ACTIONS, PLACES, keys_of, place_of
from workbench.tui.messages import Notice
from workbench.tui.shell.views import declare_all
from workbench.tui.view import View


async def open_palette(view: View) -> None:
    """Let the user pick an action, and run it, in its own view if it has one."""
    app, shell = view.app, view.shell

    async def perform(id: str | None) -> None:
        if id is None:
            return
        place = place_of(id)
        if id not in _owners(shell.view) and place.view:
            await shell.show_view(place.view)
        if owner := _owners(shell.view).get(id):
            owner.call_later(app.run_action, ACTIONS[id].action, owner)
        else:
            text = f'"{ACTIONS[id].tooltip}" has nothing to act on. It works in {place.name}.'
            app.post_message(Notice(text))

    await app.push_screen(Picker("Commands", partial(matching, choices(view))), perform)


def choices(view: View) -> list[Choice[str]]:
    """List every action. One that neither applies here nor leads to another view is faint."""

    def choice(id: str) -> Choice[str]:
        place, keys, current = place_of(id), " ".join(keys_of(id)), view.shell.view_name
        if id in owners:
            return Choice(id, ACTIONS[id].tooltip, "", keys)
        note = "not now" if place.view == current else f"in {place.name}"
        return Choice(id, ACTIONS[id].tooltip, note, keys, faint=place.view in ("", current))

    declare_all()
    owners, places = _owners(view), list(PLACES.values())
    others = sorted(ACTIONS, key=lambda id: places.index(place_of(id)))
    return list(map(choice, dict.fromkeys([*owners, *others])))


def _owners(view: View) -> dict[str, DOMNode]:
    """Map each action that applies now to the widget that would perform it."""
    screen = view.screen
    focused = screen.focused.ancestors_with_self if screen.focused else []
    owners: dict[str, DOMNode] = {}
    for node in (view, *focused, *_in_sight(screen), view.app):
        for id in _declared(type(node)):
            namespace, name, parameters = actions.parse(ACTIONS[id].action)
            if (view.app if namespace == "app" else node).check_action(name, parameters):
                owners.setdefault(id, node)
    return owners


def _in_sight(node: DOMNode) -> Iterator[DOMNode]:
    for child in node.children:
        if child.display:
            yield child
            yield from _in_sight(child)


def _declared(owner: type[DOMNode]) -> list[str]:
    own = (binding for base in owner.__mro__ for binding in vars(base).get("BINDINGS", ()))
    ids = {binding.id for binding in own if isinstance(binding, Binding)}
    return [id for id in ACTIONS if id in ids]
