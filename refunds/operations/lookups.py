"""Asks a provider about a payment. No transaction is open meanwhile."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from refunds import clock, lines
from refunds.domain.errors import Conflict, NotFound
from refunds.domain.evidence import FailedLookup, Status
from refunds.domain.roles import Role
from refunds.domain.states import UNSENT, State
from refunds.models import ProviderRefund, Refund, User
from refunds.operations.access import require_role
from refunds.transitions import aliases, attempts, health, readings
from refunds.transitions.commit import commit, commit_on
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.readings import Reading
from refunds.transitions.unit import Unit


@dataclass(frozen=True, slots=True)
class Errand:
    """What it takes to ask about one refund, read with no lock. Nothing is decided from it."""

    refund_id: UUID
    account: str
    state: str
    key: str
    payment_id: str
    options: Mapping[str, Any]
    known_refund_ids: Collection[str]
    has_open_attempt: bool


def errand_for(refund_id: UUID) -> Errand:
    refund = Refund.objects.filter(pk=refund_id).first()
    if refund is None:
        raise NotFound("not_found", "There is no such refund.")
    return Errand(
        refund.pk,
        refund.account_id,
        refund.state,
        refund.key,
        refund.payment_reference,
        refund.provider_options,
        _known_refund_ids(payment=refund.payment_id),
        refund.attempt_deadline is not None,
    )


def read(errand: Errand) -> Reading | None:
    """None where the provider has no lookup."""
    adapter = lines.adapter_for(errand.account)
    if not adapter.capabilities.has_lookup:
        return None
    asked_at = clock.now()
    result = adapter.read_payment(
        errand.payment_id,
        options=errand.options,
        known_refund_ids=errand.known_refund_ids,
        until_key="" if errand.state in UNSENT else errand.key,
    )
    return Reading(result, asked_at, clock.now(), adapter.provider_clock())


def record(unit: Unit, refund: Refund, reading: Reading | None) -> None:
    attempts.expire(unit, refund)
    if reading is not None:
        was_unknown = refund.state == State.UNKNOWN
        was_read = unit.file_of(refund).payment.read_at is not None  # A first read joins them too.
        readings.record_for(unit, refund, reading)
        if was_read and refund.state == State.AWAITING_APPROVAL:
            aliases.join(unit, unit.file_of(refund))
        if was_unknown and refund.state != State.UNKNOWN:
            health.note_recovery(unit, refund.account_id)


def look_up(*, refund_id: UUID, actor: User) -> Refund:
    """A provider that is down is no error: the timeline says so."""
    require_role(actor, Role.OPERATOR)
    errand = errand_for(refund_id)
    reading = read(errand)
    if reading is None:
        raise Conflict("no_lookup", lines.adapter_for(errand.account).capabilities.why_no_lookup)

    def step(unit: Unit, refund: Refund) -> Refund:
        unit.audit(refund, "looked_up", actor=actor)
        record(unit, refund, reading)
        return refund

    return commit_on(refund_id, step)


def look_up_payment(
    *, account: str, payment_id: str, options: Mapping[str, Any], refund_ids: Collection[str] = ()
) -> PaymentFile | FailedLookup:
    """Read any payment, and apply all that it shows. `refund_ids` are fetched even if unlisted."""
    known = _known_refund_ids(payment__account=account, payment__provider_id=payment_id)
    asked_at = clock.now()
    result = lines.adapter_for(account).read_payment(
        payment_id, options=options, known_refund_ids={*known, *refund_ids}
    )
    if isinstance(result, FailedLookup):
        commit(lambda unit: health.note_read(unit, account, result))
        return result
    reading = Reading(result, asked_at, clock.now())
    return commit(
        lambda unit: readings.record(
            unit, unit.files_named(account, [result.id])[result.id], reading
        )
    )


def _known_refund_ids(**which_payment: object) -> list[str]:
    known = ProviderRefund.objects.filter(**which_payment, by_finding=False)
    return list(known.exclude(status=Status.FAILED).values_list("provider_id", flat=True))
