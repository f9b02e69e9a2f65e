"""Carries a server's question to a watcher in another process, such as the app, and back."""

import asyncio
import itertools
import logging

from workbench.live.sockets import Peer
from workbench.servers.model import ElicitationHandler, InputRequest, Question
from workbench.text import Json

_log = logging.getLogger(__name__)


class SentQuestions:
    """Sends this process's servers' questions to the watchers. A `ControlServer` has one."""

    def __init__(self) -> None:
        self.peers: set[Peer] = set()  # The watchers that know these messages.
        self._numbers = itertools.count()
        self._open: dict[int, tuple[set[Peer], asyncio.Future[Json | None]]] = {}

    async def ask(self, request: InputRequest, seconds: float) -> Json | None:
        """Ask every watcher, and return the first answer, or None if none came in time."""
        if not self.peers:
            return None
        number, asked = next(self._numbers), set(self.peers)
        reply: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        self._open[number] = asked, reply
        for peer in asked:
            peer.send({"question": number, "fields": vars(request.question())})
        try:
            message = await asyncio.wait_for(reply, seconds)
        except TimeoutError:
            return None
        finally:
            del self._open[number]
            for peer in asked:
                peer.send({"question": number, "fields": None})
        return message and request.result(message["values"])

    def receive(self, peer: Peer, message: Json) -> None:
        """Take a watcher's reply. One without `values` means that it has nobody to ask."""
        if (found := self._open.get(message["answered"])) and not found[1].done():
            asked, reply = found
            asked.discard(peer)
            if "values" in message or not asked:
                reply.set_result(message if "values" in message else None)

    def forget(self, peer: Peer) -> None:
        self.peers.discard(peer)
        for number in self._open:
            self.receive(peer, {"answered": number})


class ReceivedQuestions:
    """Answers the questions that reach a watcher. A front that can show a form sets `handler`."""

    def __init__(self) -> None:
        self.handler: ElicitationHandler | None = None
        self._tasks: dict[tuple[Peer, int], asyncio.Task[None]] = {}

    def receive(self, peer: Peer, message: Json) -> None:
        """Show a question, or withdraw it if the message has no fields."""
        key = peer, message["question"]
        if message["fields"]:
            self._tasks[key] = asyncio.create_task(self._ask(*key, Question(**message["fields"])))
            self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key))
        elif key in self._tasks:
            self._tasks[key].cancel()

    def forget(self, peer: Peer) -> None:
        for (asker, _), task in self._tasks.items():
            if asker is peer:
                task.cancel()

    async def _ask(self, peer: Peer, number: int, question: Question) -> None:
        reply: Json = {"answered": number}
        try:
            if self.handler:
                reply["values"] = await self.handler(question)
        except Exception:
            _log.exception("Could not show a server's question")
        finally:
            peer.send(reply)
