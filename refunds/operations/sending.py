"""The first send of a refund, and the one function that calls a provider to move money."""

import logging
from datetime import timedelta

from refunds import clock, lines
from refunds.domain.evidence import FailedLookup, Outcome
from refunds.domain.states import Trigger
from refunds.models import Refund
from refunds.operations.lookups import Errand
from refunds.transitions import attempts, concerns, health, moves, schedule
from refunds.transitions.attempts import Ticket
from refunds.transitions.commit import Committer
from refunds.transitions.concerns import Concern
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.readings import Reading
from refunds.transitions.unit import Unit

logger = logging.getLogger(__name__)
CHECK_KEEPS_FOR = timedelta(seconds=10)


def begin_if_safe(unit: Unit, refund: Refund, reading: Reading | None) -> Ticket | None:
    """Decide on an approved refund, under its locks, once `reading` is recorded."""
    file = unit.file_of(refund)
    if refund.hold:
        return None
    if not is_checked(unit, file, reading):
        _fail_or_check_later(unit, file, refund, reading)
        return None
    has_twin = any(t.startswith(Concern.OTHER_GENERATION) for t, _ in concerns.find(file, refund))
    if not has_twin and (why := concerns.why_it_cannot_fit(file, refund)):
        moves.move(unit, refund, Trigger.CHECK_REFUSED, failure=why)
        return None
    concerns.refresh_one(unit, file, refund)
    if refund.hold:
        return None
    refund.waiting_for = why_wait(unit, file, refund) or ""
    if refund.waiting_for:
        schedule.recheck(unit, refund)
        return None
    seconds = attempts.seconds_allowed(file.settings)
    if not file.account.may_send or not health.may_start_first_send(
        unit, refund.account_id, seconds=seconds
    ):
        schedule.at_once(unit, refund)  # No worker claims it until the account sends again.
        return None
    request = lines.adapter_for(refund.account_id).build_request(
        key=refund.key,
        payment_id=refund.payment_reference,
        money=refund.money,
        options=refund.provider_options,
    )
    return attempts.begin(unit, refund, request)


def is_checked(unit: Unit, file: PaymentFile, reading: Reading | None) -> bool:
    """Whether the whole payment was read just now, or cannot be read at all."""
    if reading is None:
        return not file.capabilities.has_lookup
    return reading.is_complete and abs(unit.now - reading.answered_at) <= CHECK_KEEPS_FOR


def why_wait(unit: Unit, file: PaymentFile, refund: Refund) -> str | None:
    for other in file.refunds:
        if other is not refund and other.attempt_deadline and unit.now < other.attempt_deadline:
            return "Another refund of this payment is being sent."
    captured, balance = file.payment.captured, file.balance_beside(refund)
    if captured and balance.settled + balance.in_doubt + refund.amount_minor > captured.minor:
        return "It fits the payment only if another of its refunds fails."
    return None


def call(errand: Errand, ticket: Ticket, commit_on: Committer) -> Outcome:
    """The attempt is on disk. If we die from here on, its deadline makes the refund unknown."""
    reply = lines.adapter_for(errand.account).send(
        ticket.request, seconds_left=lambda: (ticket.call_by - clock.now()).total_seconds()
    )
    commit_on(
        errand.refund_id, lambda unit, refund: attempts.record_reply(unit, refund, ticket, reply)
    )
    if reply.outcome != Outcome.MADE:
        about = {"refund_id": str(errand.refund_id), "account": errand.account}
        logger.warning(
            "Attempt %s: %s. %s", ticket.number, reply.outcome, reply.detail, extra=about
        )
    return reply.outcome


def _fail_or_check_later(
    unit: Unit, file: PaymentFile, refund: Refund, reading: Reading | None
) -> None:
    failed = reading.result if reading else None
    if isinstance(failed, FailedLookup) and failed.no_such_payment and file.account.may_send:
        why = concerns.why_it_cannot_fit(file, refund) or failed.detail
        moves.move(unit, refund, Trigger.CHECK_REFUSED, failure=why)
    else:
        # An account in trouble is paced as a whole, so its backlog can go as soon as it is back.
        refund.rechecks = 0 if file.account.trouble else min(refund.rechecks, 2)
        schedule.recheck(unit, refund)
