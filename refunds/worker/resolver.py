"""Takes each due refund one step on: read, send, look up or replay."""

from datetime import timedelta

from django.db import connection

from refunds import clock, configuration
from refunds.domain.evidence import Outcome
from refunds.domain.states import State
from refunds.models import Account, Refund, Work
from refunds.services import approving, lookups, merchants, provider_time, replaying, sending
from refunds.services.lookups import ClaimedRefund
from refunds.store import attempts, clock_check, schedule
from refunds.store.attempts import OpenAttempt
from refunds.store.commit import Committer, commit_on
from refunds.store.lookup_results import LookupResult
from refunds.store.payment_aggregate import settings_of
from refunds.store.unit_of_work import UnitOfWork

_FIRST_SENDS = (Work.SEND, Work.SEND_BATCH)
# The lease only spares double work: if it runs out, a second worker does nothing twice.
_CLAIM = """
    UPDATE refunds_refund refund SET next_action_at = %(lease_until)s
    WHERE id = ANY(ARRAY(
        SELECT due.id FROM unnest(%(kinds)s::smallint[]) kind, LATERAL (
            SELECT id FROM refunds_refund
            WHERE account_id = %(account)s AND work = kind AND next_action_at <= %(now)s
            ORDER BY next_action_at LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED
        ) due LIMIT %(limit)s
    ))
    RETURNING id, account_id, state, key, payment_reference, provider_options::json, ARRAY(
        SELECT provider_id FROM refunds_providerrefund
        WHERE payment_id = refund.payment_id AND status <> 'failed' AND NOT by_finding
    ), attempt_deadline IS NOT NULL
"""


def work_allowed(account: Account) -> list[Work]:
    now = clock.now()
    if account.merchant_problem:
        return [Work.EXPIRE]
    if account.calm_until and now < account.calm_until:
        return [Work.EXPIRE]
    awaits_probe = account.send_trouble and account.probe_at and now < account.probe_at
    sends = account.may_send and not awaits_probe
    return [kind for kind in Work if sends or kind not in _FIRST_SENDS]


def claim(account: Account, *, limit: int) -> list[ClaimedRefund]:
    now = clock.now()
    lease = timedelta(seconds=attempts.seconds_allowed(settings_of(account)))
    with connection.cursor() as cursor:
        cursor.execute(
            _CLAIM,
            {
                "account": account.name,
                "kinds": [kind.value for kind in work_allowed(account)],
                "now": now,
                "lease_until": now + lease,
                "limit": limit,
            },
        )
        return sorted((ClaimedRefund(*row) for row in cursor.fetchall()), key=lambda e: e.refund_id)


def advance(claimed: ClaimedRefund, commit_on: Committer = commit_on) -> bool:
    """Gives whether the provider answered all that it was asked."""
    if claimed.has_open_attempt:
        commit_on(claimed.refund_id, attempts.expire)
        return True
    lookup = lookups.read(claimed)
    theirs = provider_time.ask(claimed.account)

    def step(unit: UnitOfWork, refund: Refund) -> OpenAttempt | None:
        clock_check.compare(unit, claimed.account, theirs, refund=refund)
        return _decide(unit, refund, lookup)

    open_attempt = commit_on(claimed.refund_id, step)
    if open_attempt is None:
        return lookup is None or lookup.is_complete
    return sending.call(claimed, open_attempt, commit_on) in (Outcome.MADE, Outcome.REFUSED)


def run_due(*, limit: int = 1000) -> int:
    """Work through what is due on every account, one refund at a time. Gives how many."""
    done = 0
    for name in configuration.current().accounts:
        merchants.check_merchant(name)
        while done < limit and (claimed_refunds := claim(Account.objects.get(pk=name), limit=1)):
            advance(claimed_refunds[0])
            done += 1
    return done


def _decide(unit: UnitOfWork, refund: Refund, lookup: LookupResult | None) -> OpenAttempt | None:
    state_before = refund.state
    lookups.record(unit, refund, lookup)
    payment = unit.payment_of(refund)
    was_read = lookup is None or lookup.is_complete or payment.record.is_missing
    if refund.state == State.AWAITING_APPROVAL and was_read:
        refund.next_action_at = None  # From here on it waits for people.
        approving.approve_by_policy(unit, refund)
        if refund.state == State.AWAITING_APPROVAL:
            return None
    if refund.state == State.APPROVED:
        return sending.begin_if_safe(unit, refund, lookup)
    may_replay = refund.state == State.UNKNOWN and payment.capabilities.documents_key_retention
    if may_replay and state_before == State.UNKNOWN and sending.is_checked(unit, payment, lookup):
        open_attempt = replaying.begin_or_say_why_not(unit, refund)
        if isinstance(open_attempt, OpenAttempt):
            return open_attempt
    if refund.state == state_before:
        schedule.recheck(unit, refund)
    return None
