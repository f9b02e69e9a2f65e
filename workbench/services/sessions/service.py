"""`bench.sessions`: lists agents' sessions with the gateway, and reads their timelines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.errors import NotFoundError
from workbench.privacy.redactor import Redactor
from workbench.project.settings.model import PrivacyMode
from workbench.runs.journal.sessions import SessionStore
from workbench.runs.model.session import Exchange, Session, Step, StepKind
from workbench.runs.output import timeline
from workbench.services.caller import Caller
from workbench.text import Json, plural, well_formed


@dataclass
class SessionService:
    """Owned by the Workbench. Its methods block, and may be called from any thread.

    Steps are chosen by their numbers, from `first` to `last` or to the session's latest.
    """

    _caller: Caller
    _store: SessionStore
    _redactor: Redactor

    def list(self, limit: int | None = 50, agent: str | None = None) -> Sequence[Session]:
        """Return the sessions of one agent or of all, newest first."""
        return self._store.newest(limit, agent and well_formed(agent))

    def get(self, session_id: str) -> Session:
        """Return a session, given its id, any unambiguous start of that, or `last`."""
        if session_id != "last":
            return self._store.find(session_id)
        if not (newest := self._store.newest(1)):
            raise NotFoundError("No agent has used this project's gateway yet.")
        return newest[0]

    def steps(self, session: Session, first: int = 1, last: int | None = None) -> Sequence[Step]:
        """Return steps without their content, which is quick. Their subjects are not masked."""
        self._caller.require_person("reveal real values")
        return self._store.steps(session, first, session.steps if last is None else last)

    def exchanges(
        self, session: Session, first: int = 1, last: int | None = None, *, reveal: bool = False
    ) -> Sequence[Exchange]:
        """Return steps with their content. What the agent wrote is masked as its runs are."""
        if reveal:
            self._caller.require_person("reveal real values")
        found = self._store.exchanges(session, first, session.steps if last is None else last)
        agent = self._caller.is_agent
        if reveal or not self._redactor.masks(agent=agent, recorded=session.privacy):
            return found
        return self._masked(session, found, answers=agent)

    def exchange(self, session: Session, number: int, *, reveal: bool = False) -> Exchange:
        for found in self.exchanges(session, number, number, reveal=reveal):
            return found
        why = "was pruned" if 0 < number <= session.steps else "does not exist"
        made = plural(session.steps, "request")
        raise NotFoundError(f"Step {number} {why}: session {session.id} made {made}.")

    def markdown(self, session: Session, first: int = 1, last: int | None = None) -> str:
        """Write a timeline for a bug report. It is masked, whatever the privacy mode."""
        found = self._store.exchanges(session, first, session.steps if last is None else last)
        return timeline.markdown(session, self._masked(session, found, answers=True))

    def _masked(
        self, session: Session, exchanges: Sequence[Exchange], *, answers: bool
    ) -> Sequence[Exchange]:
        """Mask in one pass, so that what one step marks as personal is masked in the others."""
        redactor = self._redactor
        data = [
            [exchange.step.tool, _to_mask(exchange), exchange.result if answers else None]
            for exchange in exchanges
        ]
        if session.privacy is PrivacyMode.OFF:  # The masker has seen none of it.
            redactor.masker.learn(data)
        masked = []
        for exchange, (tool, arguments, result) in zip(
            exchanges, redactor.masker.mask(redactor.redact(data)), strict=True
        ):
            step, arguments = exchange.step, exchange.arguments if arguments is None else arguments
            if (tool, arguments) != (step.tool, exchange.arguments):
                subject = timeline.subject_of(step.kind, tool, arguments)
                step = replace(step, tool=tool, subject=subject)
            masked.append(Exchange(step, arguments, result if answers else exchange.result))
        return masked


def _to_mask(exchange: Exchange) -> Json | None:
    """Leave out a handshake, whose client's `name` could be taken for a person's."""
    return None if exchange.step.kind is StepKind.CONNECT else exchange.arguments
