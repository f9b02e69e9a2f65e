"""`sessions`: lists agents' connections to the gateway, and shows the timeline of one."""

import shutil
import time
from collections.abc import Sequence

import click

from workbench.cli.shared.console import fit_to_terminal, notice, say, say_json, table
from workbench.cli.shared.options import Group, common_options, json_option
from workbench.cli.shared.run_output import value_within_budget, within_budget
from workbench.cli.shared.session import open_workbench
from workbench.core import Workbench
from workbench.project.options import Options
from workbench.runs.model.session import Exchange, Session
from workbench.runs.output import timeline
from workbench.text import Json, clipped, visible

_COUNT = click.IntRange(1, 2**31)
_SHOWN_STEPS = 100
_MIN_SUBJECT_WIDTH = 22
_OTHER_COLUMNS_WIDTH = 70


@click.group("sessions", cls=Group)
@common_options
def command(options: Options) -> None:
    """List agents' connections, and show what each asked and got.

    ID is any unique prefix of a session's id, or `last`.
    """


@command.command("list")
@click.option(
    "--limit",
    type=_COUNT,
    default=50,
    show_default=True,
    metavar="N",
    help="Show at most this many.",
)
@click.option("--by", metavar="AGENT", help="Only this agent's sessions.")
@json_option
@common_options
def list_sessions(options: Options, limit: int, by: str | None, as_json: bool) -> None:
    """List the sessions, newest first."""
    with open_workbench(options) as bench:
        sessions = bench.sessions.list(limit, by)
        if as_json:
            say_json([session.to_json() for session in sessions])
        elif sessions:
            say(within_budget(bench, _sessions_table(sessions)))
        elif by is None:
            notice("No agent has used this project's gateway yet.")
        else:
            notice(f'No session is by "{by}".')


@command.command("show")
@click.argument("session_id", metavar="ID")
@click.option("--step", type=_COUNT, metavar="N", help="Only step N, with its request and answer.")
@click.option(
    "--limit",
    type=_COUNT,
    metavar="N",
    help=f"Only the last N steps.  [default: {_SHOWN_STEPS} as text, else all]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown"]),
    default="text",
    help="Markdown has every request and answer, masked, for a bug report.",
)
@click.option("--reveal", is_flag=True, help="Show the requests as written, not masked.")
@json_option
@common_options
def show(
    options: Options,
    session_id: str,
    step: int | None,
    limit: int | None,
    form: str,
    reveal: bool,
    as_json: bool,
) -> None:
    """Show a session's requests in order, with their tokens and waste."""
    if form == "markdown" and (as_json or reveal):
        raise click.UsageError("--format markdown does not go with --json or --reveal.")
    if step and limit:
        raise click.UsageError("Give either --step or --limit.")
    limit = limit or (_SHOWN_STEPS if form == "text" and not as_json else None)
    with open_workbench(options) as bench:
        service = bench.sessions
        session = service.get(session_id)
        first = step or (session.steps - limit + 1 if limit else 1)
        chosen = [service.exchange(session, step, reveal=reveal)] if step else None
        if form == "markdown":
            say(within_budget(bench, service.markdown(session, first, step)).rstrip("\n"))
            return
        exchanges = chosen or service.exchanges(session, first, reveal=reveal)
        if as_json:
            requests = [_as_json(bench, exchange) for exchange in exchanges]
            say_json(session.to_json() | {"requests": requests})
        elif chosen:
            say(within_budget(bench, _content(chosen[0])))
        else:
            say(within_budget(bench, _timeline(session, exchanges, first)))


def _sessions_table(sessions: Sequence[Session]) -> str:
    rows = (
        (
            *(
                session.id,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(session.started)),
                session.agent,
            ),
            *(
                session.steps,
                session.tokens,
                session.wasteful or None,
                "connected" if session.live else "",
            ),
        )
        for session in sessions
    )
    return table(("id", "started", "agent", "requests", "tokens", "waste", ""), rows)


def _timeline(session: Session, exchanges: Sequence[Exchange], first: int) -> str:
    steps = [exchange.step for exchange in exchanges]
    lines = [visible(f"{session.agent}, {timeline.period(session)}: {timeline.totals(session)}")]
    if steps and steps[0].number > max(first, 1):
        lines.append(f"The steps before {steps[0].number:,} have been pruned.")
    elif first > 1:
        lines.append(f"The last {len(steps):,} follow; --limit shows more.")
    columns = shutil.get_terminal_size((120, 0)).columns
    width = max(columns - _OTHER_COLUMNS_WIDTH, _MIN_SUBJECT_WIDTH)
    rows = (
        (
            *(step.number, timeline.clock(step.started), step.tokens, step.kind),
            *(clipped(step.subject, width), timeline.outcome_with_waste(step), step.run),
        )
        for step in steps
    )
    listing = table(("step", "time", "tokens", "kind", "request", "outcome", "run"), rows)
    return "\n".join([*lines, "", fit_to_terminal(listing)])


def _content(exchange: Exchange) -> str:
    parts = [timeline.heading(exchange.step)]
    parts += [text for text, _ in timeline.request_parts(exchange)]
    if exchange.result is not None:
        parts.append(f"Answer:\n{timeline.answer_text(exchange)}")
    return "\n\n".join(parts)


def _as_json(bench: Workbench, exchange: Exchange) -> Json:
    request = timeline.to_json(exchange)
    if bench.caller.is_agent:
        budget = bench.settings.limits.output_tokens
        request["answer"] = within_budget(bench, request["answer"])
        for key in ("arguments", "result"):
            request[key] = value_within_budget(request[key], budget)
    return request
