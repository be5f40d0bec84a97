"""Takes each due refund one step on: read, send, look up or replay."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db import connection

from refunds import clock
from refunds.domain.evidence import ObservedPayment, Outcome
from refunds.domain.schedule import may_look_up_early, seconds_allowed, work_allowed
from refunds.domain.sending import next_action, was_answered
from refunds.domain.states import State
from refunds.models import Account, Refund
from refunds.queries.refunds import last_sent_to
from refunds.services import approving, lookups, provider_time, sending
from refunds.services.lookups import ClaimedRefund
from refunds.store import attempts, clock_check, limits
from refunds.store.attempts import OpenAttempt
from refunds.store.commit import Committer, commit_on
from refunds.store.lookup_results import LookupResult
from refunds.store.payment_aggregate import settings_of
from refunds.store.unit_of_work import UnitOfWork

# The lease only spares double work: if it runs out, a second worker does nothing twice.
_CLAIM = f"""
    UPDATE refunds_refund refund SET next_action_at = %(lease_until)s, claimed_by = %(worker)s
    WHERE id = ANY(ARRAY(
        SELECT due.id FROM unnest(%(kinds)s::smallint[]) kind, LATERAL (
            SELECT id FROM refunds_refund
            WHERE account_id = %(account)s AND work = kind AND next_action_at <= %(now)s
            ORDER BY next_action_at LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED
        ) due LIMIT %(limit)s
    ))
    RETURNING {lookups.CLAIMED_COLUMNS}
"""


def claim(account: Account, *, limit: int, worker: int | None = None) -> list[ClaimedRefund]:
    """With the number that a worker has announced, its claims end when its session does."""
    now = clock.now()
    lease = timedelta(seconds=seconds_allowed(settings_of(account)))
    values: dict[str, Any] = {
        "account": account.name,
        "kinds": [kind.value for kind in work_allowed(account, now=now)],
        "now": now,
        "lease_until": now + lease,
        "limit": limit,
        "worker": worker,
    }
    with connection.cursor() as cursor:
        cursor.execute(_CLAIM, values)
        return sorted((ClaimedRefund(*row) for row in cursor.fetchall()), key=lambda e: e.refund_id)


def advance(claimed: ClaimedRefund, commit_on: Committer = commit_on) -> bool:
    """Gives whether the provider answered all that it was asked."""
    if claimed.has_open_attempt and not commit_on(claimed.refund_id, _review_attempt):
        return True
    tried_before = lookups.read_tried_before(claimed)
    lookup = lookups.read(claimed)
    theirs = provider_time.ask(claimed.account)

    def step(unit: UnitOfWork, refund: Refund) -> OpenAttempt | None:
        clock_check.compare(unit, claimed.account, theirs, refund=refund)
        lookups.record_tried_before(unit, tried_before)
        if begun := take_step(unit, refund, lookup):
            refund.claimed_by = claimed.claimed_by  # An approval, for one, has ended the claim.
        return begun

    open_attempt = commit_on(claimed.refund_id, step, aliases=_aliases_in(lookup))
    if open_attempt is None:
        return lookup is None or lookup.is_complete
    return sending.call(claimed, open_attempt, commit_on) in (Outcome.MADE, Outcome.REFUSED)


def _aliases_in(lookup: LookupResult | None) -> Collection[str]:
    return lookup.result.aliases if lookup and isinstance(lookup.result, ObservedPayment) else ()


def _review_attempt(unit: UnitOfWork, refund: Refund) -> bool:
    """Gives whether to go on to a lookup."""
    attempts.expire(unit, refund)
    return may_look_up_early(unit.payment_of(refund), refund, now=unit.now)


def take_step(unit: UnitOfWork, refund: Refund, lookup: LookupResult | None) -> OpenAttempt | None:
    """Record the lookup, and do what `next_action` says."""
    state_before = refund.state
    was_unread = not (refund.last_evidence_at and unit.payment_of(refund).record.read_at)
    lookups.record(unit, refund, lookup)
    if refund.state != state_before:
        return None  # The change of state has set its next check.
    payment = unit.payment_of(refund)
    if was_unread:
        limits.review_once_read(unit, refund)
    if refund.state == State.AWAITING_APPROVAL and was_answered(payment, lookup):
        approving.approve_by_policy(unit, refund)
    sent_to = last_sent_to(refund) if refund.state == State.UNKNOWN else ""
    action = next_action(refund, payment, lookup=lookup, now=unit.now, sent_to=sent_to)
    return sending.carry_out(unit, refund, action)
