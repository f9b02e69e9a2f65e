"""The demo server `calendar`: a team's meetings, and the gaps between them."""

from datetime import date, datetime, time, timedelta
from random import Random
from typing import Annotated

from pydantic import BaseModel, Field

from workbench.demo.database import Database
from workbench.demo.serving import DESTROYS, READS, WRITES, DemoServer, Id
from workbench.demo.world import COMPANIES, TODAY
from workbench.errors import WorkbenchError

_OPENS, _CLOSES = time(9), time(17)
_MORNING = datetime.combine(TODAY, _OPENS)

Minutes = Annotated[int, Field(ge=5, le=480)]
Moment = Annotated[str, Field(description="Local time, such as 2025-06-02T14:30.")]


def _span(start: datetime, minutes: int) -> dict[str, str]:
    end = start + timedelta(minutes=minutes)
    return {"start": start.isoformat("T", "minutes"), "end": end.isoformat("T", "minutes")}


def _seed(db: Database) -> None:
    random = Random("calendar")
    kinds = ("Call", "Demo", "Renewal review", "Onboarding")
    events = [
        {"title": f"{random.choice(kinds)}: {random.choice(COMPANIES)}"}
        | _span(_MORNING + timedelta(days=days, hours=hours), random.choice((30, 45, 60)))
        for days in range(28)
        if days % 7 < 5
        for hours in sorted(random.sample(range(8), random.randint(3, 6)))
    ]
    db.create("events", events)


server = DemoServer("calendar", f"A made-up calendar, in which today is always {TODAY}.", _seed)


class Opening(BaseModel):
    start: str
    end: str


class Event(Opening):
    id: int
    title: str


class Events(BaseModel):
    events: list[Event]


@server.tool(READS)
def list_events(start: date = TODAY, days: Annotated[int, Field(ge=1, le=366)] = 7) -> Events:
    """List the meetings in a number of days from a date, by time. June 2025 has some."""
    rows = server.db.rows(
        'SELECT * FROM events WHERE "end" > ?1 AND julianday(start) < julianday(?1) + ?2'
        " ORDER BY start",
        start.isoformat(),
        days,
    )
    return Events(events=[Event(**row) for row in rows])


@server.tool(READS)
def find_opening(minutes: Minutes = 30, after: Moment = f"{TODAY}T09:00") -> Opening:
    """Find the first free slot of that length, on a weekday between 09:00 and 17:00."""
    start = _parse(after)
    while True:
        start = max(start, datetime.combine(start, _OPENS))
        end = start + timedelta(minutes=minutes)
        if start.weekday() > 4 or end > datetime.combine(start, _CLOSES):
            start = datetime.combine(start + timedelta(days=1), _OPENS)
            continue
        slot = Opening(**_span(start, minutes))
        clashes = server.db.rows(
            'SELECT "end" FROM events WHERE start < ? AND "end" > ?', slot.end, slot.start
        )
        if not clashes:
            return slot
        start = datetime.fromisoformat(clashes[0]["end"])


@server.tool(WRITES)
def create_event(title: str, start: Moment, minutes: Minutes = 30) -> Event:
    """Book a meeting. It may overlap others; find_opening gives a free slot."""
    return Event(**server.db.insert("events", title=title, **_span(_parse(start), minutes)))


@server.tool(DESTROYS)
def delete_event(event_id: Id) -> Event:
    """Cancel a meeting and remove it from the calendar for good."""
    return Event(**server.db.delete("events", event_id))


def _parse(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo or not 2000 <= moment.year < 2100:
        raise WorkbenchError(
            f'"{text}" is not a local time in this century. Write it like 2025-06-02T14:30.'
        )
    return moment
