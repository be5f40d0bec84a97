"""The first send of a refund, and the one function that calls a provider to move money."""

import logging
from datetime import timedelta

from refunds import clients, clock
from refunds.domain.concerns import Concern, find, why_it_cannot_fit
from refunds.domain.evidence import FailedLookup, Outcome
from refunds.domain.states import Trigger
from refunds.models import Refund
from refunds.services.lookups import ClaimedRefund
from refunds.store import attempts, circuit_breaker, concerns, moves, schedule
from refunds.store.attempts import OpenAttempt
from refunds.store.commit import Committer
from refunds.store.lookup_results import LookupResult
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

logger = logging.getLogger(__name__)
CHECK_KEEPS_FOR = timedelta(seconds=10)


def begin_if_safe(
    unit: UnitOfWork, refund: Refund, lookup: LookupResult | None
) -> OpenAttempt | None:
    """Decide on an approved refund, under its locks, once `reading` is recorded."""
    payment = unit.payment_of(refund)
    if refund.hold:
        return None
    if not is_checked(unit, payment, lookup):
        _fail_or_check_later(unit, payment, refund, lookup)
        return None
    has_twin = any(t.startswith(Concern.OTHER_GENERATION) for t, _ in find(payment, refund))
    if not has_twin and (why := why_it_cannot_fit(payment, refund)):
        moves.move(unit, refund, Trigger.CHECK_REFUSED, failure=why)
        return None
    concerns.refresh_one(unit, payment, refund)
    if refund.hold:
        return None
    refund.waiting_for = why_wait(unit, payment, refund) or ""
    if refund.waiting_for:
        schedule.recheck(unit, refund)
        return None
    seconds = attempts.seconds_allowed(payment.settings)
    if not payment.account.may_send or not circuit_breaker.may_start_first_send(
        unit, refund.account_id, seconds=seconds
    ):
        schedule.at_once(unit, refund)  # No worker claims it until the account sends again.
        return None
    request = clients.adapter_for(refund.account_id).build_request(
        key=refund.key,
        payment_id=refund.payment_reference,
        money=refund.money,
        options=refund.provider_options,
    )
    return attempts.begin(unit, refund, request)


def is_checked(unit: UnitOfWork, payment: PaymentAggregate, lookup: LookupResult | None) -> bool:
    """Whether the whole payment was read just now, or cannot be read at all."""
    if lookup is None:
        return not payment.capabilities.has_lookup
    return lookup.is_complete and abs(unit.now - lookup.answered_at) <= CHECK_KEEPS_FOR


def why_wait(unit: UnitOfWork, payment: PaymentAggregate, refund: Refund) -> str | None:
    for other in payment.refunds:
        if other is not refund and other.attempt_deadline and unit.now < other.attempt_deadline:
            return "Another refund of this payment is being sent."
    captured, balance = payment.record.captured, payment.balance_beside(refund)
    if captured and balance.settled + balance.in_doubt + refund.amount_minor > captured.minor:
        return "It fits the payment only if another of its refunds fails."
    return None


def call(claimed: ClaimedRefund, open_attempt: OpenAttempt, commit_on: Committer) -> Outcome:
    """The attempt is on disk. If we die from here on, its deadline makes the refund unknown."""
    reply = clients.adapter_for(claimed.account).send(
        open_attempt.request,
        seconds_left=lambda: (open_attempt.call_by - clock.now()).total_seconds(),
    )
    commit_on(
        claimed.refund_id,
        lambda unit, refund: attempts.record_reply(unit, refund, open_attempt, reply),
    )
    if reply.outcome != Outcome.MADE:
        about = {"refund_id": str(claimed.refund_id), "account": claimed.account}
        logger.warning(
            "Attempt %s: %s. %s", open_attempt.number, reply.outcome, reply.detail, extra=about
        )
    return reply.outcome


def _fail_or_check_later(
    unit: UnitOfWork, payment: PaymentAggregate, refund: Refund, lookup: LookupResult | None
) -> None:
    failed = lookup.result if lookup else None
    if isinstance(failed, FailedLookup) and failed.no_such_payment and payment.account.may_send:
        why = why_it_cannot_fit(payment, refund) or failed.detail
        moves.move(unit, refund, Trigger.CHECK_REFUSED, failure=why)
    else:
        # An account in trouble is paced as a whole, so its backlog can go as soon as it is back.
        refund.rechecks = 0 if payment.account.trouble else min(refund.rechecks, 2)
        schedule.recheck(unit, refund)
