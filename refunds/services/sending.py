"""Carries out what `next_action` decides, and is the one caller of a provider to move money."""

import logging

from refunds import clients, clock
from refunds.audit import DESK
from refunds.domain.evidence import Outcome
from refunds.domain.schedule import seconds_allowed
from refunds.domain.sending import Action, Fail, Hold, LookUpLater, Replay, Send, WaitForPeople
from refunds.domain.states import State, Trigger
from refunds.models import Attempt, Refund
from refunds.providers.base import RefundRequest
from refunds.services.lookups import ClaimedRefund
from refunds.store import attempts, circuit_breaker, concerns, moves, schedule
from refunds.store.attempts import OpenAttempt
from refunds.store.commit import Committer
from refunds.store.unit_of_work import UnitOfWork

logger = logging.getLogger(__name__)


def carry_out(
    unit: UnitOfWork, refund: Refund, action: Action, *, actor: object = DESK
) -> OpenAttempt | None:
    """An attempt that this gives must be committed, and then passed to `call`."""
    match action:
        case Send():
            return _begin_first_send(unit, refund, action)
        case Replay(until):
            last = Attempt.objects.filter(refund=refund.pk).latest("number")
            request = RefundRequest(url=last.url, headers=last.headers, body=last.body)
            return attempts.begin(unit, refund, request, replay_until=until, actor=actor)
        case LookUpLater(why, rechecks, at_once):
            if refund.state == State.APPROVED:
                refund.waiting_for = why
            if rechecks is not None:
                refund.rechecks = rechecks
            (schedule.at_once if at_once else schedule.recheck)(unit, refund)
        case Hold():
            concerns.refresh_one(unit, unit.payment_of(refund), refund)
        case Fail(why):
            moves.move(unit, refund, Trigger.CHECK_REFUSED, failure=why)
        case WaitForPeople():
            refund.next_action_at = None
    return None


def _begin_first_send(unit: UnitOfWork, refund: Refund, action: Send) -> OpenAttempt | None:
    seconds = seconds_allowed(unit.payment_of(refund).settings)
    if not circuit_breaker.take_turn_to_send(unit, refund.account_id, seconds=seconds):
        return carry_out(unit, refund, LookUpLater(at_once=True))
    refund.concerns = action.concerns
    adapter = clients.adapter_for(refund.account_id)
    for_reason = adapter.options_for_reason.get(refund.reason_code, {})
    request = adapter.build_request(
        key=refund.key,
        payment_id=refund.payment_reference,
        money=refund.money,
        options={**for_reason, **refund.provider_options},
    )
    return attempts.begin(unit, refund, request)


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
        number = open_attempt.attempt.number
        logger.warning("Attempt %s: %s. %s", number, reply.outcome, reply.detail, extra=about)
    return reply.outcome
