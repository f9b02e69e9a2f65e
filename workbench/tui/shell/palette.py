"""The palette: every action with its key, those that apply now first."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.dom import DOMNode

from workbench.tui.keys import ACTIONS, PLACES, keys_of, place_of
from workbench.tui.messages import Notice
from workbench.tui.shell.views import declare_all
from workbench.tui.widgets.picker import Choice, Picker, matching

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp


async def open_palette(app: "WorkbenchApp") -> None:
    async def perform(id: str | None) -> None:
        if id is None:
            return
        if id not in _owners(app) and place_of(id).view:
            await app.show_view(place_of(id).view)
        if owner := _owners(app).get(id):
            owner.call_later(app.run_action, ACTIONS[id].action, owner)
        else:
            said = (
                f'"{ACTIONS[id].tooltip}" has nothing to act on. It works in {place_of(id).name}.'
            )
            app.post_message(Notice(said))

    listed = choices(app)
    await app.push_screen(Picker("Commands", lambda it: matching(listed, it)), perform)


def choices(app: "WorkbenchApp") -> list[Choice[str]]:
    """Those of another view lead there. The rest are faint, and come last."""

    def choice(id: str) -> Choice[str]:
        place, keys = place_of(id), " ".join(keys_of(id))
        if id in owners:
            return Choice(id, ACTIONS[id].tooltip, "", keys)
        note = "not now" if place.view == app.view_name else f"in {place.name}"
        return Choice(id, ACTIONS[id].tooltip, note, keys, faint=place.view in ("", app.view_name))

    declare_all()
    owners, places = _owners(app), list(PLACES.values())
    others = sorted(ACTIONS, key=lambda id: places.index(place_of(id)))
    return list(map(choice, dict.fromkeys([*owners, *others])))


def _owners(app: "WorkbenchApp") -> dict[str, DOMNode]:
    """Each action that applies now, with the widget that would perform it."""
    screen = app.screen_stack[0]
    focused = screen.focused.ancestors_with_self if screen.focused else []
    owners: dict[str, DOMNode] = {}
    for node in (app.view, *focused, *_in_sight(screen), app):
        for id in _declared(type(node)):
            if id not in owners and app._check_action_state(ACTIONS[id].action, node):
                owners[id] = node
    return owners


def _in_sight(node: DOMNode) -> Iterator[DOMNode]:
    for child in node.children:
        if child.display:
            yield child
            yield from _in_sight(child)


def _declared(owner: type[DOMNode]) -> list[str]:
    own = (it for base in owner.__mro__ for it in vars(base).get("BINDINGS", ()))
    ids = {it.id for it in own if isinstance(it, Binding)}
    return [id for id in ACTIONS if id in ids]
