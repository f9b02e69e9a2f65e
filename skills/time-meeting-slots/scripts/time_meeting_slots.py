"""Finds meeting times that fall within working hours in several time zones, or come closest."""

import re
from datetime import datetime, timedelta
from typing import Any

from sandbox import call_tool

from skills import fan_out, find_server, load_rows

_DAY = 24 * 60
_STEP = 15  # Minutes. Every zone's offset is a multiple of it.


async def run(
    *,
    zones: list[str],
    minutes: int = 60,
    hours: str | dict[str, str] = "09:00-17:00",
    limit: int = 3,
    server: str | None = None,
) -> dict[str, Any]:
    zones = load_rows.listed(zones)
    if not zones or not 0 < minutes <= _DAY:
        raise ValueError("Give at least one zone, and minutes from 1 to 1440.")
    by_zone = hours if isinstance(hours, dict) else dict.fromkeys(zones, hours)
    if strays := sorted(set(by_zone) - set(zones)):
        raise ValueError(f"hours names {strays[0]}, which is not among the zones.")
    spans = [_span(by_zone.get(zone, "09:00-17:00")) for zone in zones]
    server = server or await find_server.run(tool="get_current_time")

    async def now_in(zone: str) -> datetime:
        answer = await call_tool(f"{server}__get_current_time", {"timezone": zone})
        return datetime.fromisoformat(answer["datetime"])

    clocks = await fan_out.each(now_in, zones)
    midnight = clocks[0].replace(hour=0, minute=0, second=0, microsecond=0)
    options = []
    for start in range(0, _DAY, _STEP):
        local = [(midnight + timedelta(minutes=start)).astimezone(clock.tzinfo) for clock in clocks]
        strain = [
            _outside(moment, minutes, *span) for moment, span in zip(local, spans, strict=True)
        ]
        # Squared, so that two people an hour off beat one person two hours off.
        options.append((sum(excess * excess for excess in strain), start, local, strain))

    chosen: list[int] = []
    slots = []
    options.sort(key=lambda option: option[:2])
    fits = options[0][0] == 0
    for cost, start, local, strain in options:
        apart = all(abs(start - other) >= minutes for other in chosen)
        if len(slots) < limit and apart and not (fits and cost):
            chosen.append(start)
            times = {
                zone: _clock(moment, midnight) for zone, moment in zip(zones, local, strict=True)
            }
            outside = {zone: excess for zone, excess in zip(zones, strain, strict=True) if excess}
            slots.append({"start": times} | ({"minutes_outside": outside} if outside else {}))
    return {"offsets_as_of": midnight.date().isoformat(), "fits": fits, "slots": slots}


def _span(hours: str) -> tuple[int, int]:
    """Return the start and length of working hours, in minutes. They may run past midnight."""
    parsed = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d) ?- ?([01]?\d|2[0-4]):([0-5]\d)", str(hours))
    if not parsed:
        raise ValueError(f'Write hours like "09:00-17:00", not {hours!r}.')
    start, end = (int(parsed[at]) * 60 + int(parsed[at + 1]) for at in (1, 3))
    return start, (end - start) % _DAY or _DAY


def _outside(start: datetime, minutes: int, opens: int, length: int) -> int:
    """Return how many minutes the working day would have to be extended by."""
    after = (start.hour * 60 + start.minute - opens) % _DAY
    stretches = (
        max(-offset, 0) + max(offset + minutes - length, 0) for offset in (after, after - _DAY)
    )
    return 0 if length == _DAY else min(stretches)


def _clock(local: datetime, midnight: datetime) -> str:
    days = (local.date() - midnight.date()).days
    return f"{local:%H:%M}" + (f" ({days:+} day)" if days else "")
