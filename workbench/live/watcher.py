"""Follows and controls every run in the project, whichever process it is in."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.errors import NotFoundError, WorkbenchError
from workbench.live import protocol
from workbench.live.questions import ReceivedQuestions
from workbench.live.sockets import Endpoint, Peer, wait_until_ready
from workbench.project.folders import Project
from workbench.runs.model import events
from workbench.runs.model.approval import Decision
from workbench.runs.model.debug import Stop, StopConditions
from workbench.runs.model.events import Event, Listener
from workbench.runs.model.record import (
    Call,
    RunError,
    RunRecord,
    RunStatus,
    RunSummary,
    Tokens,
    title_of,
)
from workbench.text import Json

_TIMEOUT = 3  # Seconds to wait for a process that may be frozen.


@dataclass
class LiveRun:
    """A run under way, as its events have shown it so far."""

    initial_record: RunRecord
    peer: Peer = field(repr=False)
    printed: str = ""  # Only the latest part.
    calls: dict[int, Call] = field(default_factory=dict)
    line: int | None = None
    waiting: events.Waiting | None = None
    stop: Stop | None = None
    caught: StopConditions | None = None  # What this watcher was catching when the run began.

    @property
    def status(self) -> RunStatus:
        if self.stop:
            return RunStatus.PAUSED
        return RunStatus.WAITING if self.waiting else RunStatus.RUNNING

    def summary(self) -> RunSummary:
        run = self.initial_record
        identity = run.kind, title_of(run.code), run.user, run.agent, run.sha256, run.started
        totals = 0, len(self.calls), Tokens(), None
        return RunSummary(run.id, self.status, *identity, *totals, run.privacy)

    def record(self) -> RunRecord:
        calls = tuple(call for _, call in sorted(self.calls.items()))
        return replace(self.initial_record, status=self.status, stdout=self.printed, calls=calls)

    def apply(self, event: Event) -> None:
        match event:
            case events.Printed():
                self.printed = (self.printed + event.text)[-protocol.WINDOW :]
            case events.Reached():
                self.line = event.line
            case events.CallBegan() | events.CallEnded():
                self.calls[event.call.number] = event.call
                if isinstance(event, events.CallBegan):
                    self.line = event.call.line or self.line
            case events.Waiting() | events.Answered():
                self.waiting = event if isinstance(event, events.Waiting) else None
            case events.Paused() | events.Resumed():
                self.stop = event.stop if isinstance(event, events.Paused) else None


class Watcher:
    """Holds the live runs, with real values. It lives on the core's loop until it is closed."""

    def __init__(self, project: Project) -> None:
        self.runs: dict[str, LiveRun] = {}
        self.listeners: list[Listener] = []  # Called once `runs` reflects the event.
        self.catching: StopConditions | None = None  # See `break_on_next_run`.
        self.questions = ReceivedQuestions()
        self._endpoint = Endpoint(project, protocol.WATCHER, self._serve)
        self._runners: set[Peer] = set()
        self._numbers = itertools.count()
        self._replies: dict[int, tuple[Peer, asyncio.Future[Any]]] = {}

    async def open(self) -> None:
        """Connect, and wait until the runs that are already under way are in `runs`."""
        try:
            await self._endpoint.listen()
        except OSError as error:
            raise WorkbenchError(f"Cannot make a socket to watch runs: {error}.") from None
        self._endpoint.keep_restoring(protocol.RUNNER, 1, lambda: True)
        await wait_until_ready(await self._endpoint.dial(protocol.RUNNER), _TIMEOUT)

    async def close(self) -> None:
        """Disconnect. The runs that this watcher had paused go on."""
        self.listeners.clear()
        await self._endpoint.close()

    async def break_on_next_run(self, conditions: StopConditions | None) -> None:
        """Apply the conditions to agents' scripts as they start, until one of them stops."""
        self.catching = conditions
        asked = [
            self._ask(peer, {"arm": conditions and conditions.to_json()}) for peer in self._runners
        ]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*asked, return_exceptions=True), _TIMEOUT)

    def summaries(self) -> list[RunSummary]:
        """Return the runs under way, newest first."""
        return [run.summary() for run in reversed(self.runs.values())]

    def find(self, run_id: str) -> LiveRun:
        """Return a live run, given its id or any unambiguous start of it."""
        runs = [
            run for name, run in self.runs.items() if run_id and name.startswith(run_id.lower())
        ]
        if len(runs) != 1:
            raise NotFoundError(f'No run "{run_id}" is under way in this project.')
        return runs[0]

    async def cancel(self, run_id: str) -> None:
        await self.command(run_id, {"op": "cancel"})

    async def answer(self, run_id: str, number: int, decision: Decision) -> None:
        await self.command(run_id, {"op": "answer", "number": number, "decision": vars(decision)})

    async def extend_wait(self, run_id: str, seconds: float) -> None:
        await self.command(run_id, {"op": "extend_wait", "seconds": seconds})

    async def patch(self, run_id: str, code: str) -> str:
        """Continue a paused run with other code, and return the new run's id."""
        return str(await self.command(run_id, {"op": "patch", "code": code}))

    async def command(self, run_id: str, command: Json) -> Any:
        run = self.find(run_id)
        return await self._ask(run.peer, {"run": run.initial_record.id, "command": command})

    async def _ask(self, peer: Peer, message: Json) -> Any:
        number = next(self._numbers)
        reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._replies[number] = peer, reply
        try:
            peer.send(message | {"id": number})
            return await reply
        finally:
            del self._replies[number]

    async def _serve(self, peer: Peer) -> None:
        greeted_with = self.catching
        trap = self.catching and self.catching.to_json()
        peer.send({"hello": self._endpoint.name, "trap": trap, "questions": True})
        try:
            async for message in peer.messages():
                if "event" in message:
                    self._on_event(peer, protocol.decode(message), caught="caught" in message)
                elif "hello" in message:
                    self._runners.add(peer)
                    if self.catching != greeted_with:
                        peer.send({"arm": self.catching and self.catching.to_json(), "id": -1})
                elif "question" in message:
                    self.questions.receive(peer, message)
                elif "ready" in message:
                    peer.ready.set()
                elif (asked := self._replies.get(message["reply"])) and not asked[1].done():
                    if "error" in message:
                        asked[1].set_exception(WorkbenchError(message["error"]))
                    else:
                        asked[1].set_result(message["value"])
        finally:
            self._on_disconnect(peer)

    def _on_event(self, peer: Peer, event: Event, *, caught: bool = False) -> None:
        if isinstance(event, events.Started):
            record = event.record
            calls = {call.number: call for call in record.calls}
            self.runs[record.id] = LiveRun(record, peer, record.stdout, calls)
            if caught and self.catching is None:  # It began just as another was stopped.
                self._release(self.runs[record.id])
            elif caught:
                self.runs[record.id].caught = self.catching
        elif (run := self.runs.get(event.run_id)) is None:
            return
        elif isinstance(event, events.Finished):
            del self.runs[event.run_id]
        else:
            run.apply(event)
            if isinstance(event, events.Paused) and run.caught and run.caught is self.catching:
                self._clear_next_run(run)
        for listener in list(self.listeners):
            listener(event)

    def _clear_next_run(self, stopped: LiveRun) -> None:
        for peer in self._runners:
            peer.send({"arm": None, "id": -1})
        for run in self.runs.values():
            if run is not stopped and run.caught is self.catching:
                self._release(run)
        self.catching = None

    def _release(self, run: LiveRun) -> None:
        run.caught = None
        run.peer.send(
            {"run": run.initial_record.id, "command": {"op": "trap", "trap": None}, "id": -1}
        )

    def _on_disconnect(self, peer: Peer) -> None:
        self._runners.discard(peer)
        self.questions.forget(peer)
        for asked, reply in self._replies.values():
            if asked is peer and not reply.done():
                reply.set_exception(WorkbenchError("The process that ran it has gone."))
        error = RunError("Interrupted", "The process that ran it died.")
        for run in [run for run in self.runs.values() if run.peer is peer]:
            record = replace(run.record(), status=RunStatus.INTERRUPTED, error=error)
            self._on_event(peer, events.Finished(record.id, record))
