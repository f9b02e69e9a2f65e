"""Encodes events and commands between processes. Released processes use the same names."""

from dataclasses import replace
from typing import Any

from workbench.errors import WorkbenchError
from workbench.runs.active.handle import RunHandle
from workbench.runs.model import events
from workbench.runs.model.approval import ApprovalScope, Decision
from workbench.runs.model.debug import Step, Stop, StopConditions
from workbench.runs.model.events import Event
from workbench.runs.model.record import Call, RunRecord
from workbench.text import Json

RUNNER, WATCHER = "station", "watcher"  # The roles of the two ends.
WINDOW = 64 * 1024  # Of prints. A watcher reads the rest, and any value, from the journal.

_EVENTS = {kind.__name__: kind for kind in Event.__subclasses__()}
_FIELDS: dict[str, Any] = {"record": RunRecord, "call": Call, "stop": Stop}


def encode(event: Event) -> Json:
    if isinstance(event, events.Printed):
        event = replace(event, text=event.text[-WINDOW:])
    elif isinstance(event, events.Started | events.Finished):
        record = replace(event.record, stdout=event.record.stdout[-WINDOW:], value=None)
        event = replace(event, record=record)
    fields = {
        name: value.to_json() if name in _FIELDS else value for name, value in vars(event).items()
    }
    message: Json = {"event": type(event).__name__, "fields": fields}
    if isinstance(event, events.Waiting):  # A released watcher fails on a field that it lacks.
        source, writes = fields.pop("source"), fields.pop("writes")
        message |= {"source": source, "writes": writes and vars(writes)}
    return message


def decode(message: Json) -> Event:
    fields = {
        name: _FIELDS[name].from_json(value) if name in _FIELDS else value
        for name, value in message["fields"].items()
    }
    if writes := message.get("writes"):
        fields |= {"source": message["source"], "writes": events.Writes(**writes)}
    return _EVENTS[message["event"]](**fields)


def conditions_of(given: Json | None) -> StopConditions | None:
    return StopConditions.from_json(given) if given else None


async def handle_command(run: RunHandle, command: Json) -> Any:
    """Apply a person's command to a run, and return the answer as JSON."""
    debug = run.debug
    match command["op"]:
        case "cancel":
            run.cancel()
        case "answer":
            given = command["decision"]
            decision = Decision(**given | {"scope": ApprovalScope(given["scope"])})
            run.approve(decision, command["number"])
        case "extend_wait":
            run.extend_wait(command["seconds"])
        case "trap":
            debug.set_conditions(conditions_of(command["trap"]))
        case "pause":
            debug.pause()
        case "go":
            debug.go(Step(command["step"]), command["frame"])
        case "variables":
            return [vars(variable) for variable in await debug.variables(command["frame"])]
        case "evaluate":
            pretty = command["pretty"]
            return vars(await debug.evaluate(command["source"], command["frame"], pretty=pretty))
        case other:
            raise WorkbenchError(f'The process that runs it does not know "{other}". Upgrade it.')
    return None
