"""The key map as data. The footer, help and the palette are made from what is declared here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from textual.binding import Binding

_UNBOUND = "unbound:"
_SPELLINGS = {
    "escape": "Esc",
    "slash": "/",
    "equals_sign": "=",
    "question_mark": "?",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "ctrl+underscore": "^/",
    "backslash": "\\",
    "minus": "-",
    "plus": "+",
    "asterisk": "*",
    "ctrl+@": "^Space",
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "pageup": "PgUp",
    "pagedown": "PgDn",
}

ACTIONS: dict[str, Binding] = {}  # By id, of the modules imported so far.
REBOUND: dict[str, str] = {}  # From the user's preferences.
_YIELDING: set[str] = set()


@dataclass(frozen=True)
class Place:
    """Where a group of actions works."""

    name: str  # As it reads after "in".
    view: str = ""  # The view that contains it, if only one does.


PLACES = {  # By the first part of an action's id.
    "app": Place("any view"),
    "tools": Place("Tools", "tools"),
    "form": Place("a tool's form"),
    "wire": Place("a server's messages"),
    "script": Place("Script", "script"),
    "editor": Place("the editor", "script"),
    "results": Place("a script's results", "script"),
    "runs": Place("Runs", "runs"),
    "approvals": Place("Runs, while a call waits", "runs"),
    "sessions": Place("a session's timeline"),
    "debug": Place("the debugger"),
    "skills": Place("Skills", "skills"),
    "audit": Place("Audit", "audit"),
    "text": Place("a pane of text"),
    "table": Place("a table"),
    "row": Place("a table's row"),
    "chart": Place("a table's chart"),
    "image": Place("an image"),
    "source": Place("a run's code"),
    "calls": Place("a list of calls"),
    "result": Place("a result's tree"),
    "charts": Place("the charts"),
    "review": Place("a review"),
    "promote": Place("a promotion"),
    "edit": Place("a skill's file"),
    "dialog": Place("a dialog"),
}


def action(
    id: str,
    keys: str,
    label: str,
    help: str = "",
    *,
    show: bool = False,
    priority: bool = False,
    does: str = "",
    yields: bool = False,
) -> Binding:
    """Declare an action and return its binding. "runs.deny" calls `action_deny`, or else `does`.

    With no `keys` it is only in the palette. `show` puts `label` in the footer, in the order
    of declaration and as far as there is room. With `yields`, it gives up a key that the user has
    bound to another action, as it must if their key map may be older than it is.
    """
    if yields:
        _YIELDING.add(id)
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


# For the app and for each dialog. As their bindings come last, any other use of a letter wins.
ARROW_LETTERS = (Binding("j", "app.as_key('down')"), Binding("k", "app.as_key('up')"))


def spell(key: str) -> str:
    """Format a key as the footer shows it: `^r`, `F5`, `Enter`."""
    if key.startswith(_UNBOUND):
        return ""
    if key in _SPELLINGS:
        return _SPELLINGS[key]
    modifier, _, name = key.rpartition("+")
    name = _SPELLINGS.get(name) or (name.capitalize() if len(name) > 1 else name)
    return f"^{name}" if modifier == "ctrl" else f"{modifier}+{name}".lstrip("+")


def keymap() -> dict[str, str]:
    """Return the keys of each action whose keys are not its default ones."""
    keys = {id: _bound_keys(id) for id in _YIELDING}
    return {id: key for id, key in keys.items() if key != ACTIONS[id].key} | REBOUND


def _bound_keys(id: str) -> str:
    if id in REBOUND or id not in _YIELDING:
        return REBOUND.get(id) or ACTIONS[id].key
    rivals = (other for other in REBOUND if other in ACTIONS and _overlap(id, other))
    taken = {key for other in rivals for key in REBOUND[other].split(",")}
    return ",".join(key for key in ACTIONS[id].key.split(",") if key not in taken) or _UNBOUND + id


def keys_of(id: str) -> list[str]:
    """Return an action's keys as the user has bound them, formatted for the screen."""
    keys = _bound_keys(id)
    return list(dict.fromkeys(filter(None, (spell(key.strip()) for key in keys.split(",")))))


def key_of(id: str) -> str:
    """Return the key to name in a hint, or the way through the palette if the action has none."""
    return next(iter(keys_of(id)), "") or f'{key_of("app.palette")} "{ACTIONS[id].description}"'


def hints(labels: Mapping[str, str]) -> str:
    """Format actions' keys and labels, given by id, for a border: `y copy · w export`."""
    return " · ".join(f"{key_of(id)} {label}" for id, label in labels.items())


def place_of(id: str) -> Place:
    return PLACES[id.partition(".")[0]]


def _overlap(one: str, other: str) -> bool:
    first, second = place_of(one), place_of(other)
    anywhere = any(id.startswith("app.") and ACTIONS[id].priority for id in (one, other))
    return anywhere or first == second or bool(first.view and first.view == second.view)


def clashes() -> Iterator[str]:
    """Yield an error for each key that the user has bound to two actions in the same place."""
    for one, other in combinations(ACTIONS, 2):
        if (one in REBOUND or other in REBOUND) and _overlap(one, other):
            for key in set(keys_of(one)) & set(keys_of(other)):
                yield f'"{one}" and "{other}" both have {key}. Give one of them another key.'
