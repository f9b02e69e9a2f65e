"""The key map as data. The footer, help and the palette are made from what is declared here."""

from textual.binding import Binding

_UNBOUND = "unbound:"
_SPELLINGS = {
    "escape": "Esc",
    "slash": "/",
    "question_mark": "?",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "ctrl+underscore": "^/",
    "ctrl+@": "^Space",
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "pageup": "PgUp",
    "pagedown": "PgDn",
}

ACTIONS: dict[str, Binding] = {}  # By id, of the modules imported so far.


def action(
    id: str,
    keys: str,
    label: str,
    help: str = "",
    *,
    show: bool = False,
    priority: bool = False,
    does: str = "",
) -> Binding:
    """An entry for `BINDINGS`. "runs.deny" calls `action_deny`, unless `does` names another.

    With no `keys` it is in the palette alone. `show` puts `label` in the footer, in the order
    of declaration and as far as there is room.
    """
    ACTIONS[id] = Binding(
        keys or _UNBOUND + id,
        does or id.rpartition(".")[2],
        label,
        show=show,
        priority=priority,
        tooltip=help or label,
        id=id,
    )
    return ACTIONS[id]


def spell(key: str) -> str:
    """A key as the footer writes it: `^r`, `F5`, `Enter`."""
    if key.startswith(_UNBOUND):
        return ""
    if key in _SPELLINGS:
        return _SPELLINGS[key]
    modifier, _, name = key.rpartition("+")
    name = _SPELLINGS.get(name) or (name.capitalize() if len(name) > 1 else name)
    return f"^{name}" if modifier == "ctrl" else f"{modifier}+{name}".lstrip("+")


def keys_of(id: str) -> list[str]:
    """An action's keys as the user has bound them, spelled for the screen."""
    keys = REBOUND.get(id) or ACTIONS[id].key
    return [spelled for it in keys.split(",") if (spelled := spell(it.strip()))]


def key_of(id: str) -> str:
    """The key to name in a hint. An action that has none is reached through the palette."""
    return next(iter(keys_of(id)), "") or f'{key_of("app.palette")} "{ACTIONS[id].description}"'


REBOUND: dict[str, str] = {}  # From the user's preferences.
