"""Records agents' requests. An answer never waits for that: they are saved in batches."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Callable
from contextvars import Context
from dataclasses import replace
from itertools import islice
from pathlib import Path

from workbench.errors import StorageError
from workbench.large_json import is_small
from workbench.privacy.redactor import Redactor
from workbench.project.folders import Project
from workbench.project.options import Options
from workbench.project.settings.model import JournalSettings
from workbench.runs.journal.writer import Journal
from workbench.runs.model.session import Session, Transport
from workbench.services.config import ConfigService
from workbench.services.dispatch.observed import Observed
from workbench.services.servers import ServerService
from workbench.services.sessions.steps import Answer, Describer, Request
from workbench.text import Json
from workbench.threads import in_thread
from workbench.tokens import counting

_BATCH_SECONDS = 0.2
_MAX_HELD = 1000  # Steps, while the project is to be left alone.

_log = logging.getLogger(__name__)


class OpenSession:
    """A session that is being recorded. The gateway uses it on the core's loop."""

    def __init__(self, first: Session, queue: "Callable[[OpenStep], None]") -> None:
        self.id = first.id
        self.agent, self.client, self.protocol = first.agent, first.client, first.protocol
        self.updated = first.started
        self.is_used = False  # Whether a model has asked for anything yet.
        self.describer = Describer()  # Used for one batch at a time.
        self._first = first
        self._queue = queue
        self._begun = 0

    def begin(self, method: str, params: Json) -> "OpenStep":
        self._begun += 1
        self.updated = time.time()
        request = Request(self._begun, self.updated, method, params)
        self.is_used = self.is_used or request.is_by_model
        return OpenStep(self, request, self._queue)

    def snapshot(self) -> Session:
        """Return the session, with the totals of the steps that have been described."""
        totals = self.describer
        return replace(
            self._first,
            agent=self.agent,
            client=self.client,
            protocol=self.protocol,
            updated=self.updated,
            steps=totals.steps,
            tokens=totals.tokens,
            wasteful=totals.wasteful,
        )


class OpenStep:
    """A request, from its arrival until it has been saved with its answer."""

    def __init__(
        self, session: OpenSession, request: Request, queue: "Callable[[OpenStep], None]"
    ) -> None:
        self.session = session
        self.request = request
        self.answer: Answer | None = None
        self.observed = Observed(lambda: queue(self))
        self._began = time.monotonic()
        queue(self)

    @property
    def run_id(self) -> str | None:
        return self.observed.run.id if self.observed.run else self.observed.run_id

    def finish(self, result: Json | None) -> None:
        """Take the result as it is sent, or `{error}`, or None if the request was cancelled."""
        run, ms = self.observed.run, 1000 * (time.monotonic() - self._began)
        if run and run.is_ending:
            run.when_ended(lambda: self._set_answer(result, ms))
        else:
            self._set_answer(result, ms)

    def _set_answer(self, result: Json | None, ms: float) -> None:
        seen = self.observed
        record = seen.run.ended if seen.run else None
        goes_on = seen.run is not None and seen.run.status.live
        self.answer = Answer(result, ms, record, seen.found, seen.cut, goes_on)
        self.session.updated = time.time()
        seen.changed()
        # A server's task that this request started keeps `seen` for as long as it runs.
        seen.run_id, seen.run, seen.changed = self.run_id, None, lambda: None


_Batch = list[tuple[OpenSession, Request, Answer | None, str | None]]


class SessionRecorder:
    """A workbench has one, used on its loop. Flush it before the journal closes."""

    def __init__(
        self,
        project: Project,
        options: Options,
        journal: Journal,
        redactor: Redactor,
        config: ConfigService,
        servers: ServerService,
    ) -> None:
        self._project = project
        self._options = options
        self._journal = journal
        self._redactor = redactor
        self._config = config
        self._servers = servers
        self._queued: dict[OpenStep, None] = {}
        self._saving: asyncio.Task[None] | None = None
        self._flushing = asyncio.Event()
        self._writes = False

    def open(self, agent: str, transport: Transport) -> OpenSession:
        now, privacy = time.time(), self._redactor.mode(agent=True)
        first = Session(secrets.token_hex(4), agent, "", "", transport, privacy, now, now)
        return OpenSession(first, self._queue)

    async def flush(self) -> None:
        """Wait until every step so far has been given to the journal."""
        if self._saving:
            self._flushing.set()
            await asyncio.shield(self._saving)

    def _queue(self, step: OpenStep) -> None:
        self._queued[step] = None
        if self._saving is None:
            # In a context of its own, so that it keeps no request alive.
            self._saving = asyncio.create_task(self._save_queued(), context=Context())

    async def _save_queued(self) -> None:
        try:
            while self._queued:
                connecting = not any(step.session.is_used for step in self._queued)
                starting = connecting and not counting.is_loaded()
                with contextlib.suppress(TimeoutError):
                    seconds = counting.START_SECONDS if starting else _BATCH_SECONDS
                    await asyncio.wait_for(self._flushing.wait(), seconds)
                if not (self._writes or self.is_project_in_use()):
                    self._queued = dict.fromkeys(islice(self._queued, _MAX_HELD))
                    return
                if not self._writes:
                    await self._servers.share()
                if not counting.is_loaded():
                    await in_thread(counting.load)
                steps, self._queued, self._writes = self._queued, {}, True
                batch = [(step.session, step.request, step.answer, step.run_id) for step in steps]
                keep = self._config.settings.journal
                sent = [[step.request.params, step.answer and step.answer.result] for step in steps]
                if is_small(sent):
                    self._save(batch, keep)
                else:
                    await in_thread(self._save, batch, keep)
        except Exception:  # The agent's work goes on without its record.
            _log.exception("Could not record requests")
        finally:
            self._saving = None
            self._flushing.clear()

    def is_project_in_use(self) -> bool:
        """Return whether the project is in use. Until it is, the steps stay in memory.

        An agent starts the gateway in whatever folder it is opened in, and that alone should leave
        no files there.
        """
        if self._journal.path.parent.exists():
            return True
        sources = [Path(state.source) for state in self._servers.states()]
        own = any(source.is_relative_to(self._project.root) for source in sources)
        used = any(step.session.is_used for step in self._queued)
        return bool(sources and (used or own or self._options.configs or self._options.demo))

    def _save(self, batch: _Batch, keep: JournalSettings) -> None:
        redact, exchanges = self._redactor.redact, []
        for session, request, answer, run in batch:
            if self._redactor.hides_secrets:
                method, params = redact([request.method, request.params])
                request = replace(request, method=method, params=params)
                answer = answer and replace(answer, result=redact(answer.result))
            exchanges.append((session.id, session.describer.describe(request, answer, run)))
        sessions = [session.snapshot() for session in {entry[0]: None for entry in batch}]
        try:
            self._journal.follow_deletion()
            self._journal.sessions.add(sessions, exchanges)
            if not self._journal.backlog:
                self._journal.prune_if_due(keep)
        except StorageError:  # It is still due after the next batch.
            _log.info("Could not prune the journal", exc_info=True)
