import calendar
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from refunds import clock

EARLIEST, LATEST = date(2000, 1, 1), date(2999, 12, 31)


@dataclass(frozen=True, slots=True, order=True)
class Period:
    """Whole days in the desk's time zone, the last included."""

    first_day: date
    last_day: date

    @classmethod
    def month_of(cls, day: date) -> "Period":
        length = calendar.monthrange(day.year, day.month)[1]
        return cls(day.replace(day=1), day.replace(day=length))

    @property
    def days(self) -> list[date]:
        length = (self.last_day - self.first_day).days + 1
        return [self.first_day + timedelta(days=n) for n in range(length)]

    @property
    def ends(self) -> tuple[date, date]:
        return self.first_day, self.last_day

    @property
    def months(self) -> list["Period"]:
        """Each month that it touches, whole."""
        months = [Period.month_of(self.first_day)]
        while months[-1].last_day < self.last_day:
            months.append(months[-1].month_after)
        return months

    @property
    def start(self) -> datetime:
        return clock.start_of(self.first_day)

    @property
    def end(self) -> datetime:
        """The first moment after it."""
        return clock.start_of(self.last_day + timedelta(days=1))

    @property
    def month_before(self) -> "Period":
        return Period.month_of(self.first_day.replace(day=1) - timedelta(days=1))

    @property
    def month_after(self) -> "Period":
        return Period.month_of(Period.month_of(self.last_day).last_day + timedelta(days=1))

    def __contains__(self, day: date) -> bool:
        return self.first_day <= day <= self.last_day

    def of(self, field: str) -> dict[str, datetime]:
        """As a filter on a field that holds a time."""
        return {f"{field}__gte": self.start, f"{field}__lt": self.end}

    def without(self, others: Iterable["Period"]) -> Iterator["Period"]:
        """What is left of it, once those of the others that lie within it are taken out."""
        first = self.first_day
        for other in sorted(others):
            if first <= other.first_day and other.last_day <= self.last_day:
                if first < other.first_day:
                    yield Period(first, other.first_day - timedelta(days=1))
                first = other.last_day + timedelta(days=1)
        if first <= self.last_day:
            yield Period(first, self.last_day)
