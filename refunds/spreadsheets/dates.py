"""Dates as spreadsheets respell them. The order of day and month is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal

from refunds.domain.errors import InvalidInput

Order = Literal["day_first", "month_first"]

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
}
_PARTS = re.compile(
    r"(?P<a>[0-9]{1,4}|[a-z]{3,9})(?P<mark>[-/., ]{1,2})(?P<b>[0-9]{1,2}|[a-z]{3,9})[-/., ]{1,2}"
    r"(?P<c>[0-9]{1,4})(?:(?:t|,? +)(?P<time>[0-9].*))?"
)
_TIME = re.compile(
    r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_SERIAL = re.compile(r"[3-6][0-9]{4}(?:[.,][0-9]+)?")  # Days since 1900: from 1982 to 2091.
_SERIAL_ZERO = datetime.combine(date(1899, 12, 30), time())
_YEARS = range(1980, 2200)


class AmbiguousDate(InvalidInput):
    """It has one reading with the day first and another with the month first."""


def read_moment(text: str, *, order: Order | None = None) -> datetime:
    """A date with or without a time. The result has a zone only if the text has one."""
    if moment := _machine_written(text):
        return moment
    readings = _typed_readings(text)
    if order in readings:
        return readings[order]
    if not readings:
        raise InvalidInput(
            "invalid_date", f"{text[:40]!r} is not a date, such as 2026-03-02 10:15:00."
        )
    first, *others = set(readings.values())
    if others:
        days = " or ".join(f"{moment.day} {moment:%B}" for moment in readings.values())
        raise AmbiguousDate(
            "ambiguous_date",
            f"The date {text!r} could be {days}, and the rest of the file does not settle it. "
            "Use the original file, or format the column as YYYY-MM-DD.",
        )
    return first


def order_of(texts: Iterable[str]) -> Order | None:
    """The order that a file's unambiguous dates agree on. None if none shows, or both do."""
    orders: set[Order] = set()
    for text in texts:
        if len(readings := _readings(text)) == 1:
            orders.update(readings)
    return orders.pop() if len(orders) == 1 else None


def order_within(texts: Iterable[str], start: datetime, end: datetime) -> Order | None:
    """The only order that keeps every date in this period, give or take a day for time zones."""
    first, last = start.date() - timedelta(days=1), end.date() + timedelta(days=1)
    orders: set[Order] = {"day_first", "month_first"}
    for readings in filter(None, map(_readings, texts)):
        orders &= {order for order, at in readings.items() if first <= at.date() <= last}
    return orders.pop() if len(orders) == 1 else None


def _readings(text: str) -> dict[Order, datetime]:
    if moment := _machine_written(text):
        return {"day_first": moment, "month_first": moment}
    return _typed_readings(text)


def _typed_readings(text: str) -> dict[Order, datetime]:
    parts = _PARTS.fullmatch(text[:60].strip().casefold())
    if parts is None:
        return {}
    a, mark, b, c, clock = parts.groups()
    try:
        at = _time(clock)
    except ValueError:
        return {}
    return {order: datetime.combine(day, at) for order, day in _days(a, mark, b, c)}


@lru_cache(maxsize=4096)  # A file has many rows for each day.
def _days(a: str, mark: str, b: str, c: str) -> tuple[tuple[Order, date], ...]:
    if a.isalpha():
        day_first = month_first = (c, a, b)
    elif len(a) == 4:
        day_first = month_first = (a, b, c)
    elif b.isalpha() or mark == ".":  # No locale writes the month first with dots.
        day_first = month_first = (c, b, a)
    else:
        day_first, month_first = (c, b, a), (c, a, b)
    days: dict[Order, date] = {}
    with suppress(ValueError):
        days["day_first"] = _day(*day_first)
    with suppress(ValueError):
        days["month_first"] = _day(*month_first)
    return tuple(days.items())


def _machine_written(text: str) -> datetime | None:
    text = text.strip()
    if "-" not in text and _SERIAL.fullmatch(text):
        return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.year in _YEARS else None


def _day(year: str, month: str, day: str) -> date:
    number = int(year) + (2000 if len(year) == 2 else 0)
    if number not in _YEARS:
        raise ValueError(year)
    return date(number, _MONTHS.get(month) or int(month), int(day))


def _time(text: str | None) -> time:
    parts = _TIME.fullmatch(text or "0:00")
    if parts is None:
        raise ValueError(text)
    hours, minutes, seconds, half, zone = parts.groups("")
    if half and not 1 <= int(hours) <= 12:
        raise ValueError(text)
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    offset = "Z" if zone.isalpha() else zone
    return time.fromisoformat(f"{hour:02}:{minutes}:{seconds or '00'}{offset}")
