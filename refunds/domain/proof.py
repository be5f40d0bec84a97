"""What a provider's reply, or any other observation of a refund, is taken to prove."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from refunds.domain import skew
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import ObservedPayment, ObservedRefund, Outcome, Reply, Source, Status
from refunds.domain.payment import Payment
from refunds.domain.rows import ProviderRefund
from refunds.domain.states import Trigger

# For a first send whose reply came in time, and proved no state through a provider refund.
TRIGGER_OF_REPLY = {
    Outcome.MADE: Trigger.IN_DOUBT,  # Something was made, but not what was asked for.
    Outcome.UNKNOWN: Trigger.IN_DOUBT,
    Outcome.REFUSED: Trigger.REFUSED,
    Outcome.NOT_SENT: Trigger.NOT_SENT,
}
_ORDER: list[str] = [Status.PENDING, Status.SUCCEEDED, Status.FAILED]


def had_no_effect(reply: Reply, *, is_replay: bool) -> bool:
    """Such a call does not start the quiet period again."""
    was_repeated = is_replay and bool(reply.replayed)
    return was_repeated or reply.outcome in (Outcome.NOT_SENT, Outcome.REFUSED)


def quiet_since(
    reply: Reply, before: datetime | None, *, is_replay: bool, is_in_time: bool, now: datetime
) -> datetime | None:
    """Where the quiet period starts after this reply. A late reply never brings that forward."""
    if had_no_effect(reply, is_replay=is_replay):
        return before
    return now if is_in_time else max(now, before or now)


def is_cached(reply: Reply, *, is_replay: bool) -> bool:
    """Whether the provider may have repeated its first answer, with the status as it was then."""
    return reply.refund is not None and (is_replay if reply.replayed is None else reply.replayed)


def refund_in(reply: Reply, *, key: str, is_replay: bool) -> ObservedRefund | None:
    """A cached success proves only that the refund exists: it may have failed since."""
    if (observed := reply.refund) is None:
        return None
    if observed.status == Status.SUCCEEDED and is_cached(reply, is_replay=is_replay):
        observed = replace(observed, status=Status.PENDING, provider_status="", changed_at=None)
    return replace(observed, marker=observed.marker or key)


def is_fresh(known: ProviderRefund, source: Source, *, asked_at: datetime, now: datetime) -> bool:
    """Only a lookup that began after the known status was learned is sure to be newer than it."""
    is_later = asked_at > known.learned_at or skew.is_ahead(known.learned_at, now=now)
    return source == Source.LOOKUP and is_later


def replaces_status(known: ProviderRefund, observed: ObservedRefund, *, is_fresh: bool) -> bool:
    """A status moves forward only, but for the one way back that a provider documents."""
    if known.by_finding or known.overruled:  # The provider's word outranks a person's.
        return is_fresh or observed.status != Status.PENDING
    if known.status == Status.SUCCEEDED and observed.status == Status.PENDING:
        return observed.reopened and is_fresh
    was_reopened = known.has_succeeded and known.status == Status.PENDING
    if was_reopened and observed.status == Status.SUCCEEDED:
        return is_fresh  # Anything else may tell of the success that was taken back.
    return is_further(observed.status, than=known.status)


def is_further(status: str, *, than: str) -> bool:
    """Any status is further on than none."""
    return not than or _ORDER.index(status) > _ORDER.index(than)


def contradicts_failure(known: ProviderRefund, observed: ObservedRefund, *, is_fresh: bool) -> bool:
    """The provider itself said that it failed, and now says that it succeeded."""
    has_failed = known.status == Status.FAILED and not (known.by_finding or known.overruled)
    return has_failed and is_fresh and observed.status == Status.SUCCEEDED


def replaces_terms(payment: Payment, known: ProviderRefund, *, is_fresh: bool) -> bool:
    """Its amount or payment: only once people closed the mismatch, and no state rests on it."""
    was_reviewed = any(
        (case.kind, case.provider_refund_id) == (CaseKind.MISMATCH, known.id)
        and case.was_closed_by_hand
        for case in payment.cases
    )
    is_proof = any(payment.proof_of(refund) is known for refund in payment.refunds)
    return is_fresh and was_reviewed and not is_proof


def other_payment(payment: Payment, observed: ObservedRefund) -> str:
    """The payment that it refunds, if that is not this one under any of its ids."""
    ids = {payment.record.provider_id, *(refund.payment_reference for refund in payment.refunds)}
    return "" if ids & {observed.payment_id, *observed.payment_aliases} else observed.payment_id


def unlisted_minor(
    payment: Payment, observed: ObservedPayment, listed: Collection[ProviderRefund]
) -> int:
    """Refunded by a lookup's total, beyond the payment's rows. `listed` are those of its list."""
    # The list and the total are read apart, so the total may hold one that we know by now.
    known_since = (row for row in payment.provider_refunds if row.is_live and row not in listed)
    elsewhere = (row for row in listed if row.is_live and row.payment_id != payment.record.id)
    unknown = observed.unlisted_minor - sum(row.amount_minor for row in known_since)
    return max(0, unknown) + sum(row.amount_minor for row in elsewhere)
