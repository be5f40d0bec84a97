"""One account's own records. Amounts are ISO 4217 minor units."""

import heapq
import itertools
import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from operator import attrgetter
from typing import Any, Literal, TypeVar

Status = Literal["pending", "succeeded", "failed"]
Position = tuple[int, int]  # The second it happened, then the order of writing.
_position = attrgetter("position")


@dataclass(slots=True, kw_only=True)
class Refund:
    id: str
    payment_id: str
    marker: str
    amount_minor: int
    currency: str
    status: Status
    created_at: datetime
    updated_at: datetime
    position: Position = (0, 0)
    reason: str = ""  # Why it is pending or failed.
    outside: bool = False  # Made by add_outside_refund, not over the API.
    has_succeeded: bool = False  # At any time, whatever it is now.
    visible: bool = True  # False while lookups lag behind.
    details: dict[str, Any] = field(default_factory=dict)  # What only its provider knows.


@dataclass(slots=True, kw_only=True)
class Payment:
    id: str
    other_id: str
    amount_minor: int
    currency: str
    customer: str = ""
    customer_name: str = ""
    customer_email: str = ""
    method: str = "card"
    created_at: datetime
    position: Position = (0, 0)
    connected_account: str = ""  # Stripe Connect: the account that a direct charge lives on.
    destination: str = ""
    application_fee_minor: int = 0
    refunded_minor: int = 0  # Pending and succeeded refunds together.
    refunds: list[Refund] = field(default_factory=list)
    disputes: list["Change"] = field(default_factory=list)

    @property
    def left_minor(self) -> int:
        return self.amount_minor - self.refunded_minor

    @property
    def visible_refunded_minor(self) -> int:
        """Without the refunds that lookups do not show yet."""
        return sum(r.amount_minor for r in self.refunds if r.visible and r.status != "failed")


@dataclass(frozen=True, slots=True)
class Settled:
    """A movement in the balance's currency."""

    currency: str
    gross_minor: int  # Without a sign.
    fee_minor: int = 0  # Negative if a fee is given back.
    rate: Decimal | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """A refund as it was just after it changed or, with no refund, a new dispute."""

    id: str
    at: datetime
    position: Position
    payment: Payment
    refund: Refund | None = None
    previous: Status | None = None
    settled: Settled | None = None


Record = TypeVar("Record", Refund, Change, Payment)


def newest_first(
    records: Sequence[Record], after: Record | None, *, since: float = 0, before: float = math.inf
) -> Iterator[Record]:
    """Walk back from the cursor `after`, within these seconds, and touch no record outside."""
    low = bisect_left(records, (since, 0), key=_position)
    end = min((before, 0), after.position) if after else (before, 0)
    high = bisect_left(records, end, key=_position)
    return (records[index] for index in range(high - 1, low - 1, -1))


def insert_in_order(records: list[Record], record: Record) -> None:
    if records and records[-1].position > record.position:
        insort(records, record, key=_position)
    else:
        records.append(record)


class Books:
    def __init__(self) -> None:
        self.payments: dict[str, Payment] = {}  # Under both of their ids.
        self.refunds: dict[str, Refund] = {}
        self.changes: dict[str, Change] = {}
        self.payments_by_time: list[Payment] = []
        # These three are by connected account; "" is the account itself.
        self.refunds_by_time: defaultdict[str, list[Refund]] = defaultdict(list)
        self.changes_by_time: defaultdict[str, list[Change]] = defaultdict(list)
        self.disputes_by_time: defaultdict[str, list[Change]] = defaultdict(list)
        self._serial = itertools.count(1)

    def position_at(self, at: datetime) -> Position:
        return int(at.timestamp()), next(self._serial)

    def find(self, name: str, *, by_other_id: bool = False) -> Payment | None:
        payment = self.payments.get(name)
        return payment if payment and (name == payment.other_id) == by_other_id else None

    def add_payment(self, payment: Payment) -> None:
        if payment.id in self.payments or payment.other_id in self.payments:
            raise ValueError(f"The simulator already has a payment {payment.id!r}.")
        payment.position = self.position_at(payment.created_at)
        self.payments[payment.id] = self.payments[payment.other_id] = payment
        insert_in_order(self.payments_by_time, payment)

    def add_refund(self, refund: Refund) -> None:
        payment = self.payments[refund.payment_id]
        refund.position = self.position_at(refund.created_at)
        self.refunds[refund.id] = refund
        insert_in_order(payment.refunds, refund)
        insert_in_order(self.refunds_by_time[payment.connected_account], refund)

    def add_change(self, change: Change) -> None:
        payment = change.payment
        self.changes[change.id] = change
        insert_in_order(self.changes_by_time[payment.connected_account], change)
        if change.refund is None:
            insert_in_order(payment.disputes, change)
            insert_in_order(self.disputes_by_time[payment.connected_account], change)
            return
        self.refunds[change.refund.id].has_succeeded |= change.refund.status == "succeeded"
        was_live = change.previous in ("pending", "succeeded")
        is_live = change.refund.status != "failed"
        payment.refunded_minor += (is_live - was_live) * change.refund.amount_minor

    def movements(self, start: datetime, end: datetime) -> Iterator["Movement"]:
        """Money that moved from `start` up to, but not including, `end`; oldest first."""
        since, before = int(start.timestamp()), end.timestamp() + 1
        payments = newest_first(self.payments_by_time, None, since=since, before=before)
        changes = newest_first(self.changes_by_time[""], None, since=since, before=before)
        found = [
            Movement("payment", each.created_at, each.position, each)
            for each in payments
            if not each.connected_account
        ]
        for change in changes:
            kind: MovementKind
            if change.refund is None:
                kind = "dispute"
            elif change.refund.status == "succeeded":
                kind = "refund"
            elif change.previous == "succeeded":
                kind = "return"
            else:
                continue
            place = change.at, change.position
            found.append(Movement(kind, *place, change.payment, change.refund, change.settled))
        return (each for each in sorted(found, key=_position) if start <= each.at < end)


MovementKind = Literal["payment", "refund", "return", "dispute"]


@dataclass(frozen=True, slots=True)
class Movement:
    kind: MovementKind
    at: datetime
    position: Position
    payment: Payment
    refund: Refund | None = None
    terms: Settled | None = None

    @property
    def settled(self) -> Settled:
        return self.terms or Settled(self.subject.currency, self.subject.amount_minor)

    @property
    def subject(self) -> Refund | Payment:
        return self.refund or self.payment

    @property
    def is_debit(self) -> bool:
        return self.kind in ("refund", "dispute")


class Agenda:
    """Work put off until a time on the simulator's clock, or until a test asks for it."""

    def __init__(self, now: Callable[[], datetime]) -> None:
        self._now = now
        self._heap: list[tuple[float, int, Callable[[], object]]] = []
        self._serial = itertools.count()

    def add(self, action: Callable[[], object], seconds: float | None) -> None:
        due = math.inf if seconds is None else self._now().timestamp() + seconds
        heapq.heappush(self._heap, (due, next(self._serial), action))

    def run_due(self) -> None:
        while self._heap and self._heap[0][0] <= self._now().timestamp():
            heapq.heappop(self._heap)[2]()

    def run_all(self) -> int:
        count = 0
        while self._heap:
            heapq.heappop(self._heap)[2]()
            count += 1
        return count
