"""A payment with everything that the desk knows about its refunds. Most rules take one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from refunds.domain.approval_rules import Rule
from refunds.domain.cases import STILL_OWED
from refunds.domain.evidence import ObservedRefund, Status
from refunds.domain.rows import (
    Account,
    AccountSettings,
    Adjustment,
    Capabilities,
    Case,
    PaymentRecord,
    ProviderRefund,
    Refund,
    Tier,
)
from refunds.domain.states import IN_DOUBT

R = TypeVar("R", bound=Refund)
P = TypeVar("P", bound=ProviderRefund)
# Unbounded, because mypy checks a class's bounds before it can read a Django field's type.
_R = TypeVar("_R", covariant=True)
_P = TypeVar("_P", covariant=True)
_BEST_FIRST: list[str] = [Status.SUCCEEDED, Status.PENDING, Status.FAILED]


def has_paid(row: ProviderRefund) -> bool:
    return row.is_live and row.status == Status.SUCCEEDED


def is_as_asked(provider_refund: ProviderRefund, refund: Refund) -> bool:
    """Another amount counts too, once two people have closed its mismatch."""
    row = provider_refund
    is_linked = refund.provider_refund_id == row.provider_id or refund.has_succeeded
    is_agreed = row.amount_minor == refund.amount_minor or (row.is_accepted and is_linked)
    return is_agreed and row.currency == refund.currency and not row.other_payment


@dataclass(frozen=True, slots=True)
class TakenUp:
    """What a payment's other refunds take up, in minor units."""

    settled: int
    in_doubt: int

    @property
    def total(self) -> int:
        return self.settled + self.in_doubt


class BasePayment(ABC, Generic[_R, _P]):
    """Generic, so that the store's `PaymentAggregate` gets its own models back."""

    account: Account
    record: PaymentRecord
    refunds: Sequence[_R]
    provider_refunds: Sequence[_P]
    cases: Sequence[Case]
    # Other payments that have one of its stems, as after a correction. Nearly always none.
    linked: Sequence["BasePayment[_R, _P]"] = ()

    @property
    @abstractmethod
    def settings(self) -> AccountSettings: ...
    @property
    @abstractmethod
    def capabilities(self) -> Capabilities: ...
    @property
    @abstractmethod
    def tiers(self) -> Sequence[Tier]: ...
    @property
    @abstractmethod
    def rules(self) -> Sequence[Rule]: ...

    @property
    def adjustments(self) -> Sequence[Adjustment]:
        return ()

    def with_linked(self: "BasePayment[R, P]") -> "list[BasePayment[R, P]]":
        return [self, *self.linked]

    def generations_of(self: "BasePayment[R, P]", refund: Refund) -> list[R]:
        """Oldest first, with `refund` itself, whichever payment each is on."""
        refunds = (each for payment in self.with_linked() for each in payment.refunds)
        family = [each for each in refunds if each.folded_reference == refund.folded_reference]
        return sorted(family, key=lambda each: each.generation)

    def cases_of(self: "Payment", refund: Refund) -> list[Case]:
        """Of every generation of its reference."""
        ids = {each.id for each in self.generations_of(refund)}
        return [case for each in self.with_linked() for case in each.cases if case.refund_id in ids]

    def provider_refunds_and_linked(self: "BasePayment[R, P]") -> list[P]:
        """Each once, although two accounts of one merchant may both have seen it."""
        if not self.linked:
            return list(self.provider_refunds)
        rows = [row for payment in self.with_linked() for row in payment.provider_refunds]
        by_id: dict[str, P] = {}
        for row in sorted(rows, key=lambda row: (row.refund_id is None, row.id)):
            by_id.setdefault(row.provider_id, row)
        return list(by_id.values())

    def refund_with_key(self: "BasePayment[R, P]", key: str) -> R | None:
        return next((refund for refund in self.refunds if refund.key == key), None)

    def refund_of(self: "BasePayment[R, P]", case: Case) -> R | None:
        refunds = (each for payment in self.with_linked() for each in payment.refunds)
        return next((refund for refund in refunds if refund.id == case.refund_id), None)

    def provider_refund(self: "BasePayment[R, P]", provider_id: str) -> P | None:
        return next((row for row in self.provider_refunds if row.provider_id == provider_id), None)

    def provider_refunds_for(self: "BasePayment[R, P]", refund: Refund) -> list[P]:
        rows = (row for payment in self.with_linked() for row in payment.provider_refunds)
        return [row for row in rows if row.refund_id == refund.id]

    def proof_of(self: "BasePayment[R, P]", refund: Refund) -> P | None:
        """The provider refund that decides this refund's state."""
        rows = self.provider_refunds_for(refund)
        return min(
            (r for r in rows if not r.overruled and is_as_asked(r, refund)),
            key=lambda r: (_BEST_FIRST.index(r.status), r.provider_id != refund.provider_refund_id),
            default=None,
        )

    def is_repairable(self, row: ProviderRefund | ObservedRefund) -> bool:
        is_that_kind = row.provider_status in self.capabilities.repairable_failures
        return row.status == Status.FAILED and is_that_kind

    def awaits_repair(self, row: ProviderRefund) -> bool:
        """It failed, but may yet be paid. See `repairs`."""
        if not self.is_repairable(row) or row.failure_is_final or row.overruled:
            return False
        # An outside refund takes no finding, so closing its case stands for one.
        closed = (c for c in self.cases if c.kind in STILL_OWED and c.was_closed_by_hand)
        return row.refund_id is not None or all(c.provider_refund_id != row.id for c in closed)

    def unseen_in_doubt(self: "BasePayment[R, P]") -> list[R]:
        """Ours that may have been made, although no provider refund shows it yet."""
        return [r for r in self.refunds if r.state in IN_DOUBT and not self.provider_refunds_for(r)]

    def unexplained_minor(self: "Payment") -> int:
        """Refunded by the payment's total, beyond its list and all that we may have made."""
        ours = sum(refund.amount_minor for refund in self.unseen_in_doubt())
        return max(0, self.record.unlisted_minor - ours)

    def taken_up_beside(self: "Payment", refund: Refund) -> TakenUp:
        settled, in_doubt = 0, self.unexplained_minor()
        own = self.proof_of(refund)
        for row in self.provider_refunds:
            is_reserved = row.is_live or self.awaits_repair(row)
            if is_reserved and row is not own and not row.other_payment:
                if row.status == Status.SUCCEEDED:
                    settled += row.amount_minor
                else:
                    in_doubt += row.amount_minor
        in_doubt += sum(each.amount_minor for each in self.unseen_in_doubt() if each is not refund)
        for paid in self.adjustments:  # An outside refund that was applied is counted above.
            if paid.kind == "paid_another_way" and not paid.provider_refund_id:
                settled += paid.standing_minor if paid.currency == refund.currency else 0
        return TakenUp(settled, in_doubt)


Payment = BasePayment[Refund, ProviderRefund]
