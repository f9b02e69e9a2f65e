"""Publishes this process's runs to the project's watchers, and applies their commands."""

import asyncio
import logging
from typing import Any

from workbench.errors import NotFoundError, WorkbenchError
from workbench.files import MB
from workbench.live import protocol
from workbench.live.questions import SentQuestions
from workbench.live.sockets import Endpoint, Peer, wait_until_ready
from workbench.project.folders import Project
from workbench.runs.active.handle import RunHandle
from workbench.runs.model import events
from workbench.runs.model.debug import StopConditions
from workbench.runs.model.events import Event
from workbench.runs.model.record import RunKind
from workbench.runs.patch import Patcher
from workbench.runs.runner import Runner
from workbench.text import Json

# A watcher that is frozen delays the first run no longer than this. An agent's run waits longer,
# since a watcher that is only busy may have set stop conditions for it.
_GREETING_SECONDS = 1
_AGENT_GREETING_SECONDS = 4
_RESTORE_SECONDS = 0.1  # Less than a command such as `runs approve` takes to start.

_log = logging.getLogger(__name__)


class ControlServer:
    """Serves the watchers. A workbench has one, on its loop, listening from the first run on."""

    def __init__(self, project: Project, runner: Runner, patcher: Patcher) -> None:
        self.questions = SentQuestions()
        self._runner = runner
        self._patcher = patcher
        self._endpoint = Endpoint(project, protocol.RUNNER, self._serve)
        self._opening: asyncio.Task[None] | None = None
        self._watchers: dict[Peer, StopConditions | None] = {}  # With what each is catching.
        self._debuggers: dict[str, Peer] = {}  # By the run that each holds.
        self._commands: set[asyncio.Task[None]] = set()
        runner.listeners.append(self._publish)

    async def open(self, *, for_agent: bool) -> None:
        """Connect to the watchers. Call it before a run, since one may want to stop that run."""
        timeout = _AGENT_GREETING_SECONDS if for_agent else _GREETING_SECONDS
        self._opening = self._opening or asyncio.create_task(self._open(timeout))
        if not self._opening.done():
            await asyncio.shield(self._opening)
        elif peers := await self._endpoint.restore(protocol.WATCHER):
            await wait_until_ready(peers, timeout)
        self._endpoint.keep_restoring(protocol.WATCHER, _RESTORE_SECONDS, lambda: self._runner.live)

    async def close(self) -> None:
        await self._endpoint.close()

    async def _open(self, timeout: float) -> None:
        try:
            await self._endpoint.listen()
            await wait_until_ready(await self._endpoint.dial(protocol.WATCHER), timeout)
        except (OSError, WorkbenchError):  # Runs go on without watchers.
            _log.warning("Could not reach the watchers", exc_info=True)

    async def _serve(self, peer: Peer) -> None:
        try:
            async for message in peer.messages():
                if "hello" in message:
                    self._greet(peer, message)
                elif "answered" in message:
                    self.questions.receive(peer, message)
                elif "arm" in message:
                    self._watchers[peer] = protocol.conditions_of(message["arm"])
                    peer.send({"reply": message["id"], "value": None})
                else:
                    task = asyncio.create_task(self._reply(peer, message))
                    self._commands.add(task)
                    task.add_done_callback(self._commands.discard)
        finally:
            self._watchers.pop(peer, None)
            self.questions.forget(peer)
            for run_id in [run for run, holder in self._debuggers.items() if holder is peer]:
                del self._debuggers[run_id]
                if run := self._runner.live.get(run_id):
                    run.debug.set_conditions(None)

    def _greet(self, peer: Peer, message: Json) -> None:
        peer.name = message["hello"]
        peer.ready.set()
        # Both sides may have dialled at once; the watcher hears each event only once.
        if not any(known.name == peer.name for known in self._watchers):
            self._watchers[peer] = protocol.conditions_of(message["trap"])
            peer.send({"hello": self._endpoint.name})
            if message.get("questions"):
                self.questions.peers.add(peer)
            self._runner.save_begun()
            for run in self._runner.live.values():
                peer.send(protocol.encode(events.Started(run.id, run.snapshot())))
                if run.approvals.waiting:
                    peer.send(protocol.encode(run.approvals.waiting))
                if run.debug.stop:
                    peer.send(protocol.encode(events.Paused(run.id, run.debug.stop)))
        peer.send({"ready": True})

    async def _reply(self, peer: Peer, message: Json) -> None:
        try:
            reply = {"value": await self._apply(peer, message["run"], message["command"])}
        except Exception as error:  # The watcher waits for a reply, whatever went wrong.
            if not isinstance(error, WorkbenchError):
                _log.exception("A watcher's command failed")
            reply = {"error": str(error)}
        peer.send({"reply": message["id"], **reply})

    async def _apply(self, peer: Peer, run_id: str, command: Json) -> Any:
        if (run := self._runner.live.get(run_id)) is None:
            raise NotFoundError(f"Run {run_id} has ended.")
        if command["op"] == "patch":
            return await self._patcher.patch(run, command["code"])
        if command["op"] not in ("cancel", "answer", "extend_wait"):
            if self._debuggers.setdefault(run_id, peer) is not peer:
                raise WorkbenchError(f"Another debugger is attached to run {run_id}.")
            if command["op"] == "trap" and command["trap"] is None:
                del self._debuggers[run_id]
        return await protocol.handle_command(RunHandle(run), command)

    def _publish(self, event: Event) -> None:
        if isinstance(event, events.Finished):
            self._debuggers.pop(event.run_id, None)
        if not self._watchers:
            return
        message, catcher = protocol.encode(event), None
        if isinstance(event, events.Started):
            self._runner.save_begun()  # A watcher may look the run up as soon as it hears of it.
            catcher = self._catch(event)
        for peer in self._watchers:
            if not (isinstance(event, events.Printed) and peer.backlog > MB):
                peer.send(message | {"caught": True} if peer is catcher else message)

    def _catch(self, started: events.Started) -> Peer | None:
        record = started.record
        if record.agent is None or record.kind is not RunKind.SCRIPT:
            return None
        for peer, conditions in self._watchers.items():
            if conditions is not None:
                self._debuggers[record.id] = peer
                self._runner.live[record.id].debug.set_conditions(conditions)
                return peer
        return None
