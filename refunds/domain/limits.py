"""One [[approval.limits]] section: whose refunds count together, and when they are too many."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple
from uuid import UUID

from refunds.domain import customers
from refunds.domain.balance import tries_at
from refunds.domain.money import Money
from refunds.domain.payment import Payment
from refunds.domain.rows import Refund
from refunds.domain.states import REPLACEABLE, State


class Others(NamedTuple):
    """One refund, or the sum of several that a limit cannot tell apart."""

    id: UUID
    created_at: datetime
    currency: str
    state: str
    past_limits: list[str]
    number: int
    amount_minor: int

    @classmethod
    def of(cls, r: Refund) -> "Others":
        return cls(r.id, r.created_at, r.currency, r.state, r.past_limits, 1, r.amount_minor)


@dataclass(frozen=True, kw_only=True)
class Limit:
    per: Literal["requester", "customer"]
    days: int
    currency: str | None = None
    total: Money | None = None
    count: int | None = None

    @cached_property
    def span(self) -> timedelta:
        return timedelta(days=self.days)

    @cached_property
    def label(self) -> str:
        """It names nobody, because it is kept for ever and a customer can be erased."""
        what = " ".join(filter(None, (str(self.count), self.currency, "refund")))
        most = self.total or (what if self.count == 1 else f"{what}s")
        period = "24 hours" if self.days == 1 else f"{self.days} days"
        return f"{most} for each {self.per} in {period}"

    def covers(self, refund: Refund | Others) -> bool:
        return self.currency in (None, refund.currency)

    def is_passed(self, refund: Refund, *, others: int, others_minor: int) -> bool:
        """A refund that exactly reaches the limit is within it."""
        if self.total is not None:
            return others_minor + refund.amount_minor > self.total.minor
        return self.count is not None and others + 1 > self.count

    def is_passed_with(
        self, others: Iterable[Others], refund: Refund, *, count: int = 0, minor: int = 0
    ) -> bool:
        """With those of `others` that count, on top of what is counted already."""
        counted = (each for each in others if self.counts_against(each, refund))
        while not self.is_passed(refund, others=count, others_minor=minor):
            if (each := next(counted, None)) is None:
                return False
            count, minor = count + each.number, minor + each.amount_minor
        return True

    def counts_against(self, other: Others, refund: Refund) -> bool:
        """Whether `other`, of the same requester or customer, uses room that `refund` needs.

        An earlier request does. So does a later one that was approved as within the limit. Then,
        in whatever order they are approved, those within the limit never add up to more.
        """
        if other.id == refund.id or other.state in REPLACEABLE or not self.covers(other):
            return False
        if abs(other.created_at - refund.created_at) >= self.span:
            return False
        took_room = other.state != State.AWAITING_APPROVAL and self.label not in other.past_limits
        return took_room or (other.created_at, other.id) < (refund.created_at, refund.id)


def sentences(labels: Iterable[str]) -> list[str]:
    return [f"It is past the limit of {label}, so it needs one more approver." for label in labels]


def requester_of(payment: Payment, refund: Refund) -> str:
    """A user's id, or an address. That of the first try, whoever replaced it."""
    first = [*tries_at(payment, refund), refund][0]
    return str(first.on_behalf_of_id or first.on_behalf_of_email or first.requested_by_id)


def customer_names(payment: Payment, refund: Refund) -> set[str]:
    """Two refunds are one customer's if they share a payment, or any of these in any case."""
    texts = {payment.record.customer, payment.record.customer_email}
    for each in (refund, *tries_at(payment, refund)):
        texts |= {each.customer_email, *customers.identifiers_in(each.customer)}
    return texts - {""}
