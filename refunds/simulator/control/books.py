"""Reads and changes an account's books. Amounts are ISO 4217 minor units."""

from copy import copy
from datetime import UTC, date, datetime, time
from typing import get_args

from refunds.simulator.books import Refund, Status
from refunds.simulator.control.base import Controls, choose, locked
from refunds.simulator.dialects.base import LedgerEntry, NotSupported


class BookControls(Controls):
    @locked
    def add_payment(
        self,
        amount_minor: int,
        currency: str = "USD",
        *,
        id: str | None = None,
        customer: str = "",
        created_at: datetime | None = None,
        connected_account: str = "",
        destination: str = "",
        application_fee_minor: int = 0,
    ) -> str:
        """Add a captured payment, and return the id to give the desk."""
        currency = currency.upper()
        self._check_amount(amount_minor, currency)
        if connected_account or destination or application_fee_minor:
            self._require("connect")
        payment = self._processor.new_payment(
            amount_minor,
            currency,
            id=id,
            customer=customer,
            created_at=created_at,
            connected_account=connected_account,
            destination=destination,
            application_fee_minor=application_fee_minor,
        )
        return self._processor.add_payment(payment).id

    def add_payments(self, count: int, amount_minor: int, currency: str = "USD") -> list[str]:
        return [self.add_payment(amount_minor, currency) for _ in range(count)]

    def other_id(self, payment_id: str) -> str:
        """Stripe's charge, Fragment's id, Adyen's merchant reference or PayPal's order."""
        return self._payment(payment_id).other_id

    @locked
    def refunds_for(self, payment_id: str) -> list[Refund]:
        """Oldest first, with failed ones and those that lookups do not show yet."""
        return [copy(refund) for refund in self._payment(payment_id).refunds]

    @locked
    def all_refunds(self) -> list[Refund]:
        return [copy(refund) for refund in self._books.refunds.values()]

    @locked
    def refund_counts(self) -> dict[str, int]:
        """How many refunds each payment has, of any status."""
        return {payment.id: len(payment.refunds) for payment in self._books.payments_by_time}

    @locked
    def add_outside_refund(
        self,
        payment_id: str,
        amount_minor: int,
        *,
        marker: str = "",
        status: Status = "succeeded",
        created_at: datetime | None = None,
        currency: str | None = None,
    ) -> Refund:
        """A refund made without the desk. It is not checked against what the payment has left."""
        payment = self._payment(payment_id)
        choose("status", status, get_args(Status))
        self._check_amount(amount_minor, currency or payment.currency)
        refund = self._processor.new_refund(
            payment, amount_minor, at=created_at, marker=marker, status=status, outside=True
        )
        refund.currency = currency or payment.currency
        return copy(self._processor.add_refund(refund))

    @locked
    def settle(self, refund_id: str, *, at: datetime | None = None) -> None:
        self._processor.move(self._unfailed(refund_id), "succeeded", at=at)

    @locked
    def settle_pending(self) -> None:
        for refund in self._books.refunds.values():
            self._processor.settle_if_pending(refund)

    @locked
    def fail(self, refund_id: str, *, reason: str = "", at: datetime | None = None) -> None:
        """Also after success. On Adyen, the reason "reversed" sends REFUNDED_REVERSED."""
        self._processor.move(self._refund(refund_id), "failed", reason, at)

    @locked
    def require_action(self, refund_id: str) -> None:
        """Stripe's way back from succeeded. The books call it pending."""
        self._require("requires_action")
        self._processor.move(self._unfailed(refund_id), "pending", "requires_action")

    @locked
    def dispute(self, payment_id: str, *, at: datetime | None = None) -> None:
        """Charge back the whole payment. New refunds of it are then refused."""
        self._require("disputes")
        self._processor.dispute(self._payment(payment_id), at)

    @locked
    def ledger_entries(self, payment_id: str | None = None) -> list[LedgerEntry]:
        wanted = self._payment(payment_id).id if payment_id else None
        entries = self._dialect.ledger_entries()
        return [copy(entry) for entry in entries if wanted in (None, entry.payment_id)]

    @locked
    def settlement_report(self, start: date, end: date) -> str:
        """CSV from `start` up to, but not including, `end`. A date means its midnight in UTC."""
        return self._dialect.report(_instant(start), _instant(end))

    def _refund(self, refund_id: str) -> Refund:
        if refund_id not in self._books.refunds:
            raise ValueError(f"The simulator has no refund {refund_id!r}.")
        return self._books.refunds[refund_id]

    def _unfailed(self, refund_id: str) -> Refund:
        if (refund := self._refund(refund_id)).status == "failed":
            raise ValueError(f"The refund {refund_id!r} has failed, and that is final.")
        return refund

    def _require(self, feature: str) -> None:
        if not self.supports(feature):
            raise NotSupported(f"{self.name} has no {feature}.")

    def _check_amount(self, amount_minor: int, currency: str) -> None:
        if type(amount_minor) is not int or amount_minor < 1:
            raise ValueError("amount_minor must be a whole number above 0.")
        if currency not in (self._dialect.currencies or (currency,)):
            raise NotSupported(f"{self.name} has no {currency}.")
        self._dialect.units.from_minor(amount_minor, currency)


def _instant(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime.combine(day, time(), UTC)
