"""Reads the journal: lists, whole records, recordings and totals."""

import contextlib
import functools
import json
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from workbench.errors import NotFoundError, StorageError, WorkbenchError
from workbench.project.settings.model import PrivacyMode
from workbench.runs.journal import interrupted, sent_log
from workbench.runs.journal.database import Database
from workbench.runs.model import results
from workbench.runs.model.record import (
    ANY_AGENT,
    LIMIT_ERRORS,
    Call,
    RunError,
    RunFilter,
    RunKind,
    RunRecord,
    RunStats,
    RunStatus,
    RunSummary,
    Tokens,
)
from workbench.runs.model.recording import RecordedCall, Recording, deliveries
from workbench.text import Json

ALERT_FAILURES = 5
ALERT_MINUTES = 10

_FAILED = "status IN ({})".format(", ".join(f"'{status}'" for status in RunStatus if status.failed))
_HAS_CALL = "EXISTS (SELECT 1 FROM calls WHERE run = seq AND {})"
_INCIDENTS = {
    "denied": _HAS_CALL.format("calls.status = 'denied' AND tool != 'fetch'"),
    "fetch": _HAS_CALL.format("calls.status = 'denied' AND tool = 'fetch'"),
    "limit": f"error_type IN {LIMIT_ERRORS}",
    "failed": _FAILED,
}
_COMPARABLE = "status = 'ok' AND runs.kind = 'script' AND results AND NOT cut"
_SAVED = f"CASE WHEN {_COMPARABLE} THEN {{}} - code ELSE 0 END"

_log = logging.getLogger(__name__)


class JournalReader:
    """Any thread may use it. It returns real values; the services mask them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cleared: tuple[object, str, int] = None, "", 0  # A connection, an agent and a `seq`.

    def runs(
        self, limit: int | None = 50, only: RunFilter | None = None, offset: int = 0
    ) -> list[RunSummary]:
        """Return the matching runs, newest first."""
        where, values = _where(only or RunFilter())
        query = f"SELECT * FROM runs WHERE {where} ORDER BY seq DESC LIMIT ? OFFSET ?"
        with self._up_to_date() as database:
            rows = database.execute(query, (*values, -1 if limit is None else limit, offset))
            return [_summary(row) for row in rows]

    def record(self, run_id: str) -> RunRecord:
        """Return a whole run, given its id or any unambiguous start of it."""
        with self._up_to_date() as database:
            run = _find(database, run_id)
            body = database.execute("SELECT * FROM bodies WHERE run = ?", (run["seq"],)).fetchone()
            columns = "number, tool, arguments, status, line, ms, tokens, error, kind"
            query = f"SELECT {columns} FROM calls WHERE run = ? ORDER BY number"
            calls = [
                Call.from_json({**row, "arguments": json.loads(row["arguments"])})
                for row in database.execute(query, (run["seq"],))
            ]
            printed = "".join(_pieces(database, run["seq"], "print"))
        error = json.loads(body["error"])
        return RunRecord(
            **{name: run[name] for name in ("id", "user", "started", "agent", "ms", "sha256")},
            status=RunStatus(run["status"]),
            kind=RunKind(run["kind"]),
            code=body["code"],
            args=json.loads(body["args"]),
            value=json.loads(body["value"]),
            stdout=printed,
            output=body["output"],
            error=error and RunError(**error),
            calls=tuple(calls),
            tokens=_tokens(run),
            privacy=PrivacyMode(run["privacy"]),
            dry_run=bool(run["dry_run"]),
            parent=run["parent"],
            skills=tuple(json.loads(run["skills"] or "[]")),
            notes=tuple(json.loads(body["notes"])),
        )

    def result(self, run_id: str, number: int) -> Any:
        """Return one call's decoded result as JSON, or None if it has none."""
        return results.to_json(self.raw_result(run_id, number))

    def raw_result(self, run_id: str, number: int) -> Json | None:
        """Return one call's result in the protocol's form, or None if it has none."""
        self._catch_up()
        with self._database.reading() as database:
            query = "SELECT result FROM calls WHERE run = ? AND number = ?"
            row = database.execute(query, (_find(database, run_id)["seq"], number)).fetchone()
        return json.loads(row[0] or "null") if row else None

    def recording(self, run_id: str) -> Recording:
        with self._up_to_date() as database:
            seq = _find(database, run_id)["seq"]
            row = database.execute("SELECT recording FROM bodies WHERE run = ?", (seq,)).fetchone()
            rows = database.execute("SELECT * FROM calls WHERE run = ? ORDER BY number", (seq,))
            rest = json.loads(row[0])
            answered = deliveries(rest["tape"])
            calls = tuple(
                replace(call, delivery=answered.get(call.number), answered=call.number in answered)
                for call in map(_recorded, rows)
            )
            wall = [ns for piece in _pieces(database, seq, "wall") for ns in json.loads(piece)]
        rest["flaws"] = tuple(rest["flaws"])
        return Recording(calls=calls, wall=tuple(wall), **rest)

    def descendants(self, run_id: str) -> list[RunSummary]:
        """Return the runs that resumed or replayed this one, directly or not, oldest first."""
        query = """WITH RECURSIVE family (id) AS
            (SELECT id FROM runs WHERE parent = ? UNION
            SELECT runs.id FROM runs JOIN family ON parent = family.id)
            SELECT runs.* FROM family JOIN runs USING (id) ORDER BY seq"""
        with self._up_to_date() as database:
            return [_summary(row) for row in database.execute(query, (run_id,))]

    def cut_off(self, agent: str, since: float, among: int) -> list[str]:
        """Return an agent's cancelled or interrupted scripts among the latest runs."""
        query = """SELECT newest, id, owner, seq FROM (SELECT max(seq) AS newest FROM runs)
            LEFT JOIN runs ON seq > max(newest - ?, ?)
            AND (owner IS NOT NULL OR status IN ('cancelled', 'interrupted'))
            AND agent = ? AND kind = 'script' AND started > ? ORDER BY seq DESC"""
        with self._database.reading_briefly() as database:
            # A run that has ended never changes, so those that did not match are not read again.
            cleared = self._cleared[2] if self._cleared[:2] == (database, agent) else 0
            rows = database.execute(query, (among, cleared, agent, since)).fetchall()
            newest, _, _, oldest = rows[-1]
            self._cleared = database, agent, oldest - 1 if oldest else newest or 0
        has_died = self._database.has_died
        return [run_id for _, run_id, owner, seq in rows if seq and (not owner or has_died(owner))]

    def sent_calls(self, by: str | None = None) -> Iterator[tuple[str, float, RecordedCall]]:
        """Yield each call that reached a server, oldest first, after its run's id and start.

        `by` is as `RunFilter.agent`.
        """
        where, values = _where(RunFilter(agent=by))
        query = f"""SELECT id, started, calls.* FROM calls JOIN runs ON run = seq
            WHERE sent AND {where} ORDER BY run, number"""
        with self._up_to_date() as database:
            for row in database.execute(query, values):
                yield row["id"], row["started"], _recorded(row)

    def alert(self) -> str | None:
        """Return a warning to show if runs are failing unusually often."""
        # The latest thousand are enough to tell, and keep this quick in a large journal.
        query = f"""SELECT count(*) FROM (SELECT * FROM runs ORDER BY seq DESC LIMIT 1000)
            WHERE {_FAILED} AND kind != 'prompt' AND started + ms / 1000 > ?"""
        with self._database.reading() as database:
            failures = database.execute(query, (time.time() - 60 * ALERT_MINUTES,)).fetchone()[0]
        if failures <= ALERT_FAILURES:
            return None
        return f"Alert: {failures} runs failed in the last {ALERT_MINUTES} minutes."

    def stats(self, since: float, step: float, only: RunFilter | None = None) -> list[RunStats]:
        """Return the totals for each period of `step` seconds from `since` until now."""
        where, values = _where(only or RunFilter())
        by_step = self._stats(
            "CAST((started - ?) / ? AS INTEGER)",
            f"runs WHERE started >= ? AND {where}",
            (since, step, since, *values),
        )
        steps = range(int((time.time() - since) / step) + 1)
        return [by_step.get(number, RunStats(0, 0, 0, 0, None)) for number in steps]

    def skill_stats(self, *, agents_only: bool = False) -> dict[str, RunStats]:
        source = "runs, json_each(skills) WHERE skills IS NOT NULL AND runs.kind != 'replay'"
        return self._stats("json_each.value", source + " AND agent IS NOT NULL" * agents_only, ())

    def agents(self) -> list[str]:
        with self._database.reading() as database:
            query = "SELECT DISTINCT agent FROM runs WHERE agent IS NOT NULL ORDER BY agent"
            return [row[0] for row in database.execute(query)]

    @contextlib.contextmanager
    def _up_to_date(self) -> Iterator[sqlite3.Connection]:
        """Open a connection that shows no run as under way if it or its process has ended."""
        self._catch_up()
        sent_log.recover(self._database)
        with self._database.reading() as database:
            query = "SELECT seq, owner FROM runs WHERE owner IS NOT NULL"
            live, marker = database.execute(query).fetchall(), self._database.end_marker
            has_died = functools.cache(self._database.has_died)
            dead = [seq for seq, owner in live if has_died(owner)]
            unsaved = [seq for seq, owner in live if os.path.exists(marker(owner, seq))]
            if not (dead or unsaved):
                yield database
                return
        try:
            if dead:
                with self._database.writing() as database:
                    interrupted.mark(database, dead, interrupted.DIED)
        except StorageError:  # A locked journal, or one on a full disk, can still be read.
            _log.info("Could not mark runs as interrupted", exc_info=True)
        with self._database.reading() as database:
            reason = interrupted.UNSAVED if unsaved else interrupted.DIED
            interrupted.show_as_marked(database, dead + unsaved, reason)
            yield database

    def _catch_up(self) -> None:
        """Save what this process has not saved yet, if it writes at all."""

    def _stats(self, key: str, source: str, values: tuple[object, ...]) -> dict[Any, RunStats]:
        sums = (
            f"sum({_FAILED}), sum({_SAVED.format('direct')}), sum({_SAVED.format('direct_lean')})"
        )
        query = f"SELECT {key}, count(*), {sums}, max(started) FROM {source} GROUP BY 1"
        with self._database.reading() as database:
            return {row[0]: RunStats(*row[1:]) for row in database.execute(query, values)}


def _find(database: sqlite3.Connection, run_id: str) -> sqlite3.Row:
    wanted = ascii(run_id.strip().lower())[1:-1]
    query = "SELECT * FROM runs WHERE id >= ? AND id < ? LIMIT 2"
    rows: list[sqlite3.Row] = database.execute(query, (wanted, wanted + "~")).fetchall()
    if not rows or not wanted:
        raise NotFoundError(
            f'There is no run "{wanted[:40]}" in this project. Old runs are pruned, with their '
            "recordings; `mcp-workbench runs list` shows the rest."
        )
    if len(rows) > 1:
        raise WorkbenchError(f'More than one run begins with "{wanted}". Give more of its id.')
    return rows[0]


def _where(only: RunFilter) -> tuple[str, list[object]]:
    clauses = ["1"]
    values: list[object] = []
    text = "instr(lower(id || bodies.code || bodies.output || bodies.error), lower(?))"
    for value, clause in (
        (only.agent, f"? IN (coalesce(agent, ''), iif(agent IS NULL, '', '{ANY_AGENT}'))"),
        (only.status, "status = ?"),
        (only.tool, _HAS_CALL.format("instr(lower(tool), lower(?))")),
        (only.text, f"EXISTS (SELECT 1 FROM bodies WHERE run = seq AND {text})"),
    ):
        if value is not None:
            clauses.append(clause)
            values.append(str(value))
    if only.incident:
        clauses.append(_INCIDENTS[only.incident])
    return " AND ".join(clauses), values


def _pieces(database: sqlite3.Connection, seq: int, kind: str) -> list[str]:
    query = "SELECT text FROM pieces WHERE run = ? AND kind = ? ORDER BY rowid"
    return [row[0] for row in database.execute(query, (seq, kind))]


def _tokens(row: sqlite3.Row) -> Tokens:
    tokens = Tokens(*(row[field.name] for field in fields(Tokens)))
    return replace(tokens, cut=bool(tokens.cut))


def _summary(row: sqlite3.Row) -> RunSummary:
    typed: Json = {
        "status": RunStatus(row["status"]),
        "kind": RunKind(row["kind"]),
        "privacy": PrivacyMode(row["privacy"]),
        "tokens": _tokens(row),
    }
    return RunSummary(*(typed.get(field.name) or row[field.name] for field in fields(RunSummary)))


def _recorded(row: sqlite3.Row) -> RecordedCall:
    typed = {
        "arguments": json.loads(row["arguments"]),
        "result": json.loads(row["result"] or "null"),
        "replay_key": row["written"],
        "read_only": bool(row["read_only"]),
        "sent": bool(row["sent"]),
    }
    return RecordedCall.from_json({**row, **typed})
