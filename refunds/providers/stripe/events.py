"""Stripe's events, whether a webhook brings them or a sweep lists them."""

from typing import Any

from pydantic import AliasPath, Field

from refunds.domain.money import Money
from refunds.providers.events import ProviderEvent, refund_event, unreadable_event
from refunds.providers.stripe.objects import UNITS, Dispute, Item, Refund
from refunds.providers.wire import Id, UnixTime, Unreadable, Wire, Word

_REFUND_EVENTS = ("refund.created", "refund.updated", "refund.failed", "charge.refund.updated")


class _RefundedCharge(Item):
    payment_intent: Id | None = None
    amount_refunded: int | None = None
    currency: str = ""

    def total(self) -> Money | None:
        is_told = self.amount_refunded and self.currency
        return UNITS.read(self.amount_refunded or 0, self.currency) if is_told else None


class Event(Wire):
    type: Word
    created: UnixTime | None = None
    livemode: bool | None = None
    account: Id | None = None
    object: dict[str, Any] = Field(validation_alias=AliasPath("data", "object"))

    def provider_events(self, *, live: bool | None) -> tuple[ProviderEvent, ...]:
        if None not in (live, self.livemode) and live != self.livemode:
            mode = "live" if self.livemode else "test"
            why = f"It is from {mode} mode; the key is not."
            return (ProviderEvent(kind=self.type, not_ours=why),)
        try:
            event = self._event({"connected_account": self.account} if self.account else {})
        except Unreadable as problem:
            event = unreadable_event(self.type, problem)
        return (event,) if event else ()

    def _event(self, options: dict[str, str]) -> ProviderEvent | None:
        if self.type in _REFUND_EVENTS:
            refund = Refund.read(self.object)
            if not refund.is_of_a_payment:
                return None
            return refund_event(refund.observed(), kind=self.type, options=options)
        if self.type == "charge.refunded":
            charge = _RefundedCharge.read(self.object)
            return ProviderEvent(
                kind=self.type,
                payment_id=charge.payment_intent or charge.id,
                payment_aliases=(charge.id,) if charge.payment_intent else (),
                claimed_total=charge.total(),
                options=options,
            )
        if self.type.startswith("charge.dispute."):
            dispute = Dispute.read(self.object).observed()
            return ProviderEvent(
                kind=self.type,
                payment_id=dispute.payment_id,
                payment_aliases=dispute.payment_aliases,
                dispute=dispute,
                options=options,
            )
        return None
