"""What every provider's report is read into."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Context, Decimal
from enum import StrEnum
from functools import cache, cached_property
from typing import ClassVar
from zoneinfo import ZoneInfo, available_timezones

from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money
from refunds.spreadsheets.amounts import AmbiguousAmount, decimal_mark_of, read_signed_amount
from refunds.spreadsheets.dates import AmbiguousDate, Order, order_of, order_within, read_moment
from refunds.spreadsheets.reading import Layout, Row, Table, TableError

MAX_ID_LENGTH = 255
NO_FIGURE = {"", "-", "\u2013"}  # A spreadsheet's accounting format writes nothing as a dash.

# Hours east of UTC. IST is absent: it names three zones.
_ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"BRT": -3, "SGT": 8, "HKT": 8, "MYT": 8, "JST": 9, "KST": 9, "GST": 4},
    **{"AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_RATE = re.compile("([0-9]{1,9}|[0-9]{0,9}[.,][0-9]{1,30})([Ee]-[0-9]{1,2})?")
_RATE_PLACES, _RATE_DIGITS = Decimal("1e-20"), Context(prec=30)  # As many as are stored.
_OFFSET = re.compile(r"(?:GMT|UTC)? ?([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?")


class Kind(StrEnum):
    REFUND = "refund"  # Money went out to the customer.
    RETURN = "return"  # A refund's money came back.
    PENDING = "pending"
    FAILED = "failed"  # It was denied, and no money moved.
    # The money came back although the customer has it. The provider may take it again.
    NOT_CLEARED = "not_cleared"
    # The meaning of these two is undocumented, so they are never evidence.
    CREDIT = "credit"  # It becomes a return once other evidence shows that the refund failed.
    UNCLEAR = "unclear"


@dataclass(slots=True, kw_only=True)  # Not frozen, which would take three times as long to make.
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
    may_be_converted: bool = False  # The file has `money` only in the balance's currency.
    is_instalment: bool = False  # Such rows of one refund and payout add up to one movement.
    # Only for rows with no id: the time that every file gives, by which a stored row is found.
    created_at: datetime | None = None

    settled: Money | None = None  # What the balance lost, with the fee. Negative if it gained.
    fee: Money | None = None  # Negative if the provider gave a fee back.
    exchange_rate: Decimal | None = None  # As the file states it.
    payout: str = ""  # Or the batch.


@dataclass(slots=True)
class Entry:
    line: int
    at: datetime
    movement: Movement | None  # None: a payment, fee, payout or dispute.


class Format(ABC):
    """One pass over one report. `rescan` reads the file afresh, to settle an ambiguous cell."""

    label: ClassVar[str]
    download_hint: ClassVar[str] = ""  # Which report to ask the provider for, on the upload page.
    layout: ClassVar[Layout]
    date_columns: ClassVar[tuple[str, ...]]
    amount_columns: ClassVar[tuple[str, ...]] = ()
    # How long after a refund succeeds its row may be dated. Providers promise no limit.
    booking_lag: ClassVar[timedelta]
    marker_column: ClassVar[str]
    lists_returns: ClassVar[bool] = True  # A refund that fails later gets a second row.
    lists_pending: ClassVar[bool] = False  # A refund may have its row before it has succeeded.

    def __init__(
        self,
        table: Table,
        *,
        zone: tzinfo,
        merchant: str,
        rescan: Callable[[], Iterator[Row]],
        stated_period: tuple[datetime, datetime] | None = None,
    ) -> None:
        self.table = table
        self.zone = zone
        self.merchant = merchant
        self.period: tuple[datetime, datetime] | None = None  # Only if the file states one.
        self.rescan = rescan
        self._stated_period = stated_period  # By the person who imports it.
        self._order: Order | None = None  # Worked out when a date first needs it.

    @abstractmethod
    def read(self, row: Row) -> Entry | None:
        """None for a line that is no transaction, such as a total."""

    def check_end(self) -> None:  # noqa: B027
        """Refuse a file that lacks the ending which its format promises."""

    def conventions(self) -> tuple[Order | None, str]:
        """The date order and decimal mark that the header implies, where values leave it open."""
        return None, ""

    def amount(self, text: str, currency: str) -> Money:
        try:
            return read_signed_amount(text, currency)
        except AmbiguousAmount:
            return read_signed_amount(text, currency, decimal_mark=self._decimal_mark)

    def figure(self, row: Row, column: str, currency: str) -> Money | None:
        """An amount that a row may leave out. One that it has must be readable."""
        text = row[column]
        if text in NO_FIGURE:
            return None
        try:
            return self.amount(text, currency)
        except InvalidInput as error:
            problem = error.message if currency else "The row does not give its currency."
            raise row.error(f"The {column} cannot be read. {problem}") from None

    def moment(self, text: str) -> datetime:
        try:
            return read_moment(text, order=self._order)
        except AmbiguousDate as error:
            self._order = self._date_order
            if self._order is None and self._stated_period is None:
                advice = "Or state the days that the report covers, with --days or in the form."
                raise AmbiguousDate(error.code, f"{error.message} {advice}") from None
            return read_moment(text, order=self._order)

    def in_zone(self, row: Row, moment: datetime, name: str = "") -> datetime:
        """With no name, or one that the desk's own zone goes by, the desk's zone applies."""
        if moment.tzinfo:
            return moment
        name = name.upper()
        if name == "UTC":  # `combine` is quicker than `replace`.
            return datetime.combine(moment, moment.time(), UTC)
        local = datetime.combine(moment, moment.time(), self.zone)
        if not name or local.tzname() == name:
            return local
        zone = _zone_named(name)
        if zone is None:
            raise row.error(f"The time zone {name[:20]!r} is not known. Export the report in UTC.")
        return datetime.combine(moment, moment.time(), zone)

    @cached_property
    def _decimal_mark(self) -> str:
        return decimal_mark_of(self._cells(self.amount_columns)) or self.conventions()[1]

    @cached_property
    def _date_order(self) -> Order | None:
        order = order_of(self._cells(self.date_columns))
        if not order and self._stated_period:
            order = order_within(self._cells(self.date_columns), *self._stated_period)
        return order or self.conventions()[0]

    def _cells(self, columns: tuple[str, ...]) -> Iterator[str]:
        return (row.unchecked(name) for row in self.rescan() for name in columns)


class RefusedFormat(Format):
    """A file that people take for the report. It is recognised only to say which to download."""

    refusal: ClassVar[str]
    marker_column = ""

    def read(self, row: Row) -> None:
        raise TableError(self.refusal)

    def check_end(self) -> None:
        raise TableError(self.refusal)


@cache
def _zone_named(name: str) -> tzinfo | None:
    if name in _ZONES:
        return timezone(timedelta(hours=_ZONES[name]))
    if offset := _OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    return next((ZoneInfo(key) for key in available_timezones() if key.upper() == name), None)


def rate(row: Row, column: str) -> Decimal | None:
    text = row[column]
    if text in NO_FIGURE:
        return None
    if not _RATE.fullmatch(text):
        raise row.error(f"The {column} {text[:40]!r} is not a number, such as 0.92.")
    return Decimal(text.replace(",", ".")).quantize(_RATE_PLACES, context=_RATE_DIGITS)


def negated(money: Money | None) -> Money | None:
    return None if money is None else Money(-money.minor, money.currency)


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
