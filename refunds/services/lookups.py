"""Asks a provider about a payment. No transaction is open meanwhile."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import connection

from refunds import clients, clock, configuration
from refunds.domain import rights
from refunds.domain.errors import Conflict, NotFound
from refunds.domain.evidence import FailedLookup
from refunds.domain.states import UNSENT, State
from refunds.models import Refund, User
from refunds.store import attempts, circuit_breaker, evidence, lookup_results
from refunds.store.commit import Result, commit, commit_on
from refunds.store.lookup_results import LookupResult
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

# The refunds that the provider has shown for a payment. One that its list lacks is fetched by id.
_KNOWN_IDS = """ARRAY(
    SELECT provider_id FROM refunds_providerrefund
    WHERE payment_id = {} AND status <> 'failed' AND NOT by_finding
)"""
# The payments to which earlier tries were sent, before a correction. NULL for nearly every refund.
_TRIED_BEFORE = """CASE WHEN generation > 1 AND state = 'approved' THEN (
    SELECT json_agg(DISTINCT jsonb_build_array(account_id, payment_reference, provider_options))
    FROM refunds_refund earlier WHERE folded_reference = refund.folded_reference
    AND payment_id <> refund.payment_id AND attempts_made > 0
) END"""
# The fields of ClaimedRefund, from a table named `refund`.
CLAIMED_COLUMNS = f"""
    id, account_id, state, key, payment_reference, provider_options::json,
    {_KNOWN_IDS.format("refund.payment_id")}, attempt_deadline IS NOT NULL, {_TRIED_BEFORE},
    claimed_by
"""


@dataclass(frozen=True, slots=True)
class ClaimedRefund:
    """What it takes to ask about one refund, read with no lock. Nothing is decided from it."""

    refund_id: UUID
    account: str
    state: str
    key: str
    payment_id: str
    options: Mapping[str, Any]
    known_refund_ids: Collection[str]
    has_open_attempt: bool
    tried_before: Collection[tuple[str, str, Mapping[str, Any]]] | None
    claimed_by: int | None


def read_unclaimed(refund_id: UUID) -> ClaimedRefund:
    row = _fetch(f"SELECT {CLAIMED_COLUMNS} FROM refunds_refund refund WHERE id = %s", refund_id)
    if row is None:
        raise NotFound("not_found", "There is no such refund.")
    return ClaimedRefund(*row)


def read(claimed: ClaimedRefund) -> LookupResult | None:
    """None where the provider has no lookup."""
    adapter = clients.adapter_for(claimed.account)
    if not adapter.capabilities.has_lookup:
        return None
    asked_at = clock.now()
    result = adapter.read_payment(
        claimed.payment_id,
        options=claimed.options,
        known_refund_ids=claimed.known_refund_ids,
        until_key="" if claimed.state in UNSENT else claimed.key,
    )
    return LookupResult(result, asked_at, clock.now(), adapter.provider_clock())


def read_tried_before(claimed: ClaimedRefund) -> dict[tuple[str, str], LookupResult]:
    """By account and payment. Each refused its try, so one that cannot be read stops no send."""
    found = {}
    for account, payment_id, options in claimed.tried_before or ():
        if account not in configuration.current().accounts:
            continue
        if (adapter := clients.adapter_for(account)).capabilities.has_lookup:
            asked_at = clock.now()
            result = adapter.read_payment(payment_id, options=options, known_refund_ids=())
            if not isinstance(result, FailedLookup):
                found[account, payment_id] = LookupResult(result, asked_at, clock.now())
    return found


def record_tried_before(unit: UnitOfWork, found: Mapping[tuple[str, str], LookupResult]) -> None:
    for (account, payment_id), lookup in found.items():
        lookup_results.record(unit, unit.payments_named(account, [payment_id])[payment_id], lookup)


def record(unit: UnitOfWork, refund: Refund, lookup: LookupResult | None) -> None:
    attempts.expire(unit, refund)
    if lookup is not None:
        was_unknown = refund.state == State.UNKNOWN
        was_read = unit.payment_of(refund).record.read_at is not None
        lookup_results.record_for(unit, refund, lookup)
        # A payment's first read has already joined its two ids.
        if was_read and refund.state == State.AWAITING_APPROVAL:
            evidence.join_aliases(unit, unit.payment_of(refund))
        if was_unknown and refund.state != State.UNKNOWN:
            circuit_breaker.note_recovery(unit, refund.account_id)


def commit_after_lookup(
    refund_id: UUID, step: Callable[[UnitOfWork, Refund, LookupResult | None], Result | Conflict]
) -> Result:
    """A refusal that `step` returns is raised after the commit, so the lookup stays on record."""
    lookup = read(read_unclaimed(refund_id))

    def recorded(unit: UnitOfWork, refund: Refund) -> Result | Conflict:
        record(unit, refund, lookup)
        return step(unit, refund, lookup)

    outcome = commit_on(refund_id, recorded)
    if isinstance(outcome, Conflict):
        raise outcome
    return outcome


def look_up(*, refund_id: UUID, actor: User) -> Refund:
    """A provider that is down is no error: the timeline says so."""
    rights.LOOK_UP.require(actor)
    claimed = read_unclaimed(refund_id)
    lookup = read(claimed)
    if lookup is None:
        raise Conflict("no_lookup", clients.adapter_for(claimed.account).capabilities.why_no_lookup)

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        unit.audit(refund, "looked_up", actor=actor)
        record(unit, refund, lookup)
        return refund

    return commit_on(refund_id, step)


def look_up_payment(
    *, account: str, payment_id: str, options: Mapping[str, Any], refund_ids: Collection[str] = ()
) -> PaymentAggregate | FailedLookup:
    """Read any payment, and apply all that it shows. `refund_ids` are fetched even if unlisted."""
    known_ids = _KNOWN_IDS.format("payment.id")
    named = "refunds_payment payment WHERE account_id = %s AND provider_id = %s"
    (known,) = _fetch(f"SELECT {known_ids} FROM {named}", account, payment_id) or [()]
    asked_at = clock.now()
    result = clients.adapter_for(account).read_payment(
        payment_id, options=options, known_refund_ids={*known, *refund_ids}
    )
    if isinstance(result, FailedLookup):
        commit(lambda unit: circuit_breaker.note_read(unit, account, result))
        return result
    lookup = LookupResult(result, asked_at, clock.now())
    return commit(
        lambda unit: lookup_results.record(
            unit, unit.payments_named(account, [result.id])[result.id], lookup
        )
    )


def _fetch(sql: str, *values: Any) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchone()
