"""What every provider's report is read into."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from enum import StrEnum
from functools import cached_property
from typing import ClassVar

from refunds.domain.money import Money
from refunds.spreadsheets.amounts import AmbiguousAmount, decimal_mark_of, read_signed_amount
from refunds.spreadsheets.dates import AmbiguousDate, Order, order_of, read_moment
from refunds.spreadsheets.reading import Layout, Row, Table

MAX_ID_LENGTH = 255

# Hours east of UTC. IST is absent: it names three zones.
_ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"BRT": -3, "SGT": 8, "HKT": 8, "MYT": 8, "JST": 9, "KST": 9, "GST": 4},
    **{"AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


class Kind(StrEnum):
    REFUND = "refund"  # Money went out to the customer.
    RETURN = "return"  # A refund's money came back.
    PENDING = "pending"
    # The meaning of these two is undocumented, so they are never evidence.
    CREDIT = "credit"  # It becomes a return once other evidence shows that the refund failed.
    UNCLEAR = "unclear"


@dataclass(frozen=True, slots=True, kw_only=True)
class Movement:
    """What a row says about a refund."""

    kind: Kind
    identity: str  # The same in every file that has this row, also after a spreadsheet saved it.
    refund_id: str
    payment_id: str
    marker: str
    money: Money  # The customer's amount, without a sign.
    label: str  # The provider's own word.
    other_scale_minor: int | None = None  # Where the provider leaves the amount's scale open.


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    at: datetime
    movement: Movement | None  # None: a payment, fee, payout or dispute.


class Format(ABC):
    """One pass over one report. `rescan` reads the file afresh, to settle an ambiguous cell."""

    label: ClassVar[str]
    download_hint: ClassVar[str]  # Which report to ask the provider for, on the upload page.
    layout: ClassVar[Layout]
    date_columns: ClassVar[tuple[str, ...]]
    amount_columns: ClassVar[tuple[str, ...]] = ()
    # How long after a refund succeeds its row may be dated. Providers promise no limit.
    booking_lag: ClassVar[timedelta]
    marker_column: ClassVar[str]
    lists_returns: ClassVar[bool] = True  # A refund that fails later gets a second row.
    lists_pending: ClassVar[bool] = False  # A refund may have its row before it has succeeded.

    def __init__(
        self, table: Table, *, zone: tzinfo, merchant: str, rescan: Callable[[], Iterator[Row]]
    ) -> None:
        self.table = table
        self.zone = zone
        self.merchant = merchant
        self.period: tuple[datetime, datetime] | None = None  # Only if the file states one.
        self._rescan = rescan

    @abstractmethod
    def read(self, row: Row) -> Entry | None:
        """None for a line that is no transaction, such as a total."""

    def check_end(self) -> None:  # noqa: B027
        """Refuse a file that lacks the ending which its format promises."""

    def amount(self, text: str, currency: str) -> Money:
        try:
            return read_signed_amount(text, currency)
        except AmbiguousAmount:
            return read_signed_amount(text, currency, decimal_mark=self._decimal_mark)

    def moment(self, text: str) -> datetime:
        try:
            return read_moment(text)
        except AmbiguousDate:
            return read_moment(text, order=self._date_order)

    def in_zone(self, row: Row, moment: datetime, name: str = "") -> datetime:
        """With no name, or one that the desk's own zone goes by, the desk's zone applies."""
        if moment.tzinfo:
            return moment
        local = moment.replace(tzinfo=self.zone)
        name = name.upper()
        if not name or local.tzname() == name:
            return local
        if name not in _ZONES:
            raise row.error(f"The time zone {name[:20]!r} is not known. Export the report in UTC.")
        return moment.replace(tzinfo=timezone(timedelta(hours=_ZONES[name])))

    @cached_property
    def _decimal_mark(self) -> str:
        return decimal_mark_of(row[name] for row in self._rescan() for name in self.amount_columns)

    @cached_property
    def _date_order(self) -> Order | None:
        return order_of(row[name] for row in self._rescan() for name in self.date_columns)


def filled(row: Row, column: str) -> str:
    if text := identifier(row, column):
        return text
    raise row.error(f"The {column} is empty. Remove the line if it is a note or a total.")


def identifier(row: Row, column: str) -> str:
    text = row.identifier(column)
    if len(text) > MAX_ID_LENGTH:
        raise row.error(f"The {column} is longer than {MAX_ID_LENGTH} characters.")
    return text


def unsigned(money: Money) -> Money:
    return Money(abs(money.minor), money.currency)
