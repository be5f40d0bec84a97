"""A failure that is not final: the provider may still pay the refund, as Adyen often does.

Paying the customer again meanwhile can pay twice. So the amount stays reserved until the provider,
a report or two people settle it. Time alone never does.
"""

from collections.abc import Sequence
from datetime import datetime

from refunds.domain.balance import adjustments_of
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.payment import Payment
from refunds.domain.rows import Adjustment, ProviderRefund, Refund


def awaited_by(payment: Payment, refund: Refund) -> list[ProviderRefund]:
    """The failed provider refunds of this one try that may yet be paid."""
    return [row for row in payment.provider_refunds_for(refund) if payment.awaits_repair(row)]


def awaited_among(payment: Payment, adjustments: Sequence[Adjustment]) -> list[ProviderRefund]:
    """The outside refunds that these applied to a debt, and that failed but may yet be paid."""
    ids = {
        each.provider_refund_id
        for each in adjustments
        if each.provider_refund_id and (each.standing_minor or each.undone_minor)
    }
    rows = ((each, row) for each in payment.with_linked() for row in each.provider_refunds)
    return [row for each, row in rows if row.id in ids and each.awaits_repair(row)]


def why_wait(payment: Payment, refund: Refund) -> str | None:
    """Why nothing else may pay what this refund, in any generation, was to pay."""
    rows = (row for each in payment.generations_of(refund) for row in awaited_by(payment, each))
    if row := next(rows, None):
        step = "record a finding"
    elif applied := awaited_among(payment, adjustments_of(payment, refund)):
        row, step = applied[0], "close that outside refund's case"
    else:
        return None
    return f"{warning(payment, row)} Wait for {payment.capabilities.label}, or ask it and {step}."


def warning(payment: Payment, row: ProviderRefund) -> str:
    return (
        f"{payment.capabilities.label} may still repair {row.provider_id} ({row.money}), "
        "which failed. The customer would then be paid twice."
    )


def replaces_status(
    payment: Payment, known: ProviderRefund, observed: ObservedRefund, source: Source
) -> bool | None:
    """The provider's dates decide, in whatever order news arrives. None where no repair is in it.

    A repair can equal the first success in all but its date.
    """
    if known.by_finding or known.overruled:
        return None
    if known.status == Status.SUCCEEDED and payment.is_repairable(observed):
        return not _is_after(known.last_success_at, observed.changed_at)
    if not payment.is_repairable(known):
        return None
    if source == Source.FINDING:
        return payment.awaits_repair(known)
    if observed.status == Status.FAILED and not payment.is_repairable(observed):
        return True  # The money came back, which outranks all else.
    if observed.failure_is_final:
        return not _is_after(known.changed_at, observed.changed_at)
    if observed.status == Status.PENDING or observed.is_first_debit:
        return False
    return _is_after(observed.changed_at, known.changed_at)


def last_success_at(known: ProviderRefund, observed: ObservedRefund) -> datetime | None:
    """Kept even if the status stays, since the failure between two successes may come last."""
    is_success = observed.status == Status.SUCCEEDED and observed.money == known.money
    is_dated = is_success and not observed.is_first_debit
    dates = (known.last_success_at, observed.changed_at if is_dated else None)
    return max(filter(None, dates), default=None)


def _is_after(one: datetime | None, other: datetime | None) -> bool:
    return one is not None and other is not None and one > other
