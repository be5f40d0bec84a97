"""Makes payments and refunds and moves them along, the same way for every provider."""

import random
from collections import deque
from collections.abc import Callable
from copy import copy
from datetime import datetime
from decimal import Decimal
from typing import Any, Protocol

from refunds.simulator.amounts import iso_exponent, major
from refunds.simulator.books import Agenda, Books, Change, Payment, Refund, Settled, Status
from refunds.simulator.faults import Faults, Rule


class Conventions(Protocol):
    """The part of a dialect that the processor needs."""

    def new_id(self, kind: str) -> str: ...
    def other_id_for(self, payment_id: str) -> str: ...
    def payment_added(self, payment: Payment) -> None: ...
    def changed(self, change: Change) -> None: ...


class Processor:
    conventions: Conventions

    def __init__(self, *, now: Callable[[], datetime], seed: str) -> None:
        self.now = now
        self.ids = random.Random(f"ids:{seed}")
        self.faults = Faults(random.Random(f"faults:{seed}"))
        self.books = Books()
        self.delayed = Agenda(now)
        self.settling = Agenda(now)
        self.outbox: deque[Change] = deque()
        self.start_status: Status = "succeeded"
        self.settle_after: float | None = None
        self.low_balance = False
        self.conversions: dict[str, tuple[str, Decimal]] = {}  # By the refund's currency.
        self.refund_fee_minor = 0

    def new_payment(self, amount_minor: int, currency: str, **fields: Any) -> Payment:
        """A payment that is not in the books yet."""
        fields["id"] = fields.get("id") or self.conventions.new_id("payment")
        fields["created_at"] = fields.get("created_at") or self.now()
        other_id = self.conventions.other_id_for(fields["id"])
        return Payment(other_id=other_id, amount_minor=amount_minor, currency=currency, **fields)

    def add_payment(self, payment: Payment) -> Payment:
        self.books.add_payment(payment)
        self.conventions.payment_added(payment)
        return payment

    def new_refund(
        self, payment: Payment, amount_minor: int, *, at: datetime | None = None, **fields: Any
    ) -> Refund:
        """A refund that is not in the books yet."""
        at = at or self.now()
        return Refund(
            id=self.conventions.new_id("refund"),
            payment_id=payment.id,
            amount_minor=amount_minor,
            currency=payment.currency,
            created_at=at,
            updated_at=at,
            **fields,
        )

    def add_refund(self, refund: Refund) -> Refund:
        self.books.add_refund(refund)
        payment = self.books.payments[refund.payment_id]
        self.publish(self.new_change(payment, refund.created_at, refund))
        return refund

    def accept(
        self, payment: Payment, amount_minor: int, *, status: Status | None = None, **fields: Any
    ) -> Refund:
        """Make the refund that a caller asked for, with these fields, as bent by any faults."""

        def fault(name: str) -> Rule | None:
            return self.faults.take((name,), payment.id)

        starts_as = status or self.start_status
        refund = self.new_refund(payment, amount_minor, status=starts_as, **fields)
        if fault("wrong_amount"):
            unit = 10 ** iso_exponent(payment.currency)  # Every provider can show a whole unit.
            refund.amount_minor += -unit if amount_minor > unit else unit
        if fault("wrong_currency"):
            refund.currency = "EUR" if payment.currency == "USD" else "USD"
        if fault("wrong_payment"):
            other = self.new_payment(payment.amount_minor, payment.currency)
            refund.payment_id = self.add_payment(other).id
        if lag := fault("lagging_lookup"):
            refund.visible = False
            self.delayed.add(lambda: setattr(refund, "visible", True), lag.seconds)
        if status is None:
            if fault("fail_at_once"):
                refund.status = "failed"
            elif fault("stay_pending"):
                refund.status = "pending"
            elif refund.status == "pending" and self.settle_after is not None:
                self.settling.add(lambda: self.settle_if_pending(refund), self.settle_after)
        if late := fault("fail_later"):
            self.delayed.add(lambda: self.move(refund, "failed"), late.seconds)
        return self.add_refund(refund)

    def settle_if_pending(self, refund: Refund) -> None:
        if refund.status == "pending":
            self.move(refund, "succeeded")

    def move(
        self, refund: Refund, status: Status, reason: str = "", at: datetime | None = None
    ) -> None:
        previous = refund.status
        if previous == status and reason in ("", refund.reason):
            return
        refund.status, refund.reason = status, reason
        refund.updated_at = at or self.now()
        payment = self.books.payments[refund.payment_id]
        self.publish(self.new_change(payment, refund.updated_at, refund, previous))

    def new_change(
        self,
        payment: Payment,
        at: datetime,
        refund: Refund | None = None,
        previous: Status | None = None,
    ) -> Change:
        return Change(
            id=self.conventions.new_id("event"),
            at=at,
            position=self.books.position_at(at),
            payment=payment,
            refund=copy(refund),
            previous=previous,
            settled=self._settled(refund) if refund else None,
        )

    def _settled(self, refund: Refund) -> Settled:
        """At the rate of the moment. A refund that comes back keeps its fee."""
        fee = self.refund_fee_minor if refund.status == "succeeded" else 0
        if refund.currency not in self.conversions:
            return Settled(refund.currency, refund.amount_minor, fee)
        currency, rate = self.conversions[refund.currency]
        converted = major(refund.amount_minor, refund.currency) * rate
        return Settled(currency, round(converted.scaleb(iso_exponent(currency))), fee, rate)

    def publish(self, change: Change) -> None:
        self.books.add_change(change)
        self.outbox.append(change)
        self.conventions.changed(change)
