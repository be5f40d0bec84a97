"""A finding about a refund in doubt, and its retraction. A second person confirms each."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import TypeVar
from uuid import UUID

from django.db.models import Q

from refunds import clock
from refunds.domain import rights
from refunds.domain.decisions import require_second_person
from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.findings import (
    why_no_finding,
    why_not_absent,
    why_not_made,
    why_not_retractable,
)
from refunds.domain.refusals import with_note
from refunds.domain.states import spoken
from refunds.domain.text import clean_identifier, clean_text
from refunds.models import (
    Attachment,
    Claim,
    Finding,
    Payment,
    ProviderRefund,
    Refund,
    Retraction,
    User,
)
from refunds.queries.findings import waiting_findings
from refunds.queries.rows import get_or_refuse
from refunds.services import lookups, provider_time
from refunds.store import findings
from refunds.store.commit import commit_on
from refunds.store.lookup_results import LookupResult
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

MAX_ATTACHMENTS = 5
MAX_ATTACHMENT_BYTES = 10 * 1024 * 1024
Proposal = TypeVar("Proposal", bound=Finding | Retraction)


def record_finding(
    *,
    refund_id: UUID,
    actor: User,
    outcome: str,
    evidence: str,
    provider_refund_id: str = "",
    attachments: Sequence[tuple[str, bytes]] = (),
    replaces: UUID | None = None,
) -> Finding:
    """One finding waits at a time. To take its place, name it in `replaces`."""
    rights.RECORD_FINDING.require(actor)
    if outcome not in tuple(Claim):
        raise InvalidInput("invalid", "The outcome must be made or not_made.", field="outcome")
    claim = {
        "outcome": outcome,
        "evidence": clean_text(evidence, field="evidence", required=True),
        "provider_refund_id": _clean_provider_id(outcome, provider_refund_id),
    }
    files = _clean_attachments(attachments)

    def step(unit: UnitOfWork, refund: Refund) -> Finding:
        payment = unit.payment_of(refund)
        if why := why_no_finding(payment, refund):
            raise Conflict("wrong_state", why)
        _refuse_a_payments_id(payment, refund, claim["provider_refund_id"])
        if earlier := waiting_finding(refund):
            has_the_files = {each[2] for each in files} <= set(
                earlier.attachments.values_list("sha256", flat=True)
            )
            is_the_same = all(getattr(earlier, name) == value for name, value in claim.items())
            if earlier.recorded_by_id == actor.pk and is_the_same and has_the_files:
                return earlier
            if earlier.pk != replaces:
                raise Conflict(
                    "changed",
                    f"A finding by {earlier.recorded_by} that the refund was "
                    f"{spoken(earlier.outcome)} is waiting. Read it before you replace it.",
                )
            _dismiss(unit, refund, earlier, actor)
        finding = unit.add(
            Finding(refund_id=refund.pk, recorded_by_id=actor.pk, recorded_at=unit.now, **claim)
        )
        Attachment.objects.bulk_create(
            Attachment(finding_id=finding.pk, name=name, content=content, sha256=digest)
            for name, content, digest in files
        )
        after = {"finding": finding.pk, **claim, "attachments": [each[2] for each in files]}
        unit.audit(refund, "finding_recorded", actor=actor, after=after)
        return finding

    return commit_on(refund_id, step)


def confirm_finding(*, finding_id: UUID, actor: User) -> Finding:
    """Looks up once more first, since the provider's word outranks any person's."""
    rights.CONFIRM.require(actor)
    found = get_or_refuse(Finding, pk=finding_id)
    require_second_person(actor, found.recorded_by_id, "finding")
    if found.confirmed_at:
        return found
    provider_time.check(found.refund_id)

    def step(unit: UnitOfWork, refund: Refund, lookup: LookupResult | None) -> Finding | Conflict:
        finding = unit.lock(Finding, finding_id)
        if not finding.confirmed_at:
            if why := _why_not_confirmable(unit, refund, finding, lookup):
                return Conflict("not_confirmable", why)
            _confirm(unit, refund, finding, actor)
            findings.apply(unit, refund, finding, actor=actor)
        return finding

    return lookups.commit_after_lookup(found.refund_id, step)


def dismiss_finding(*, finding_id: UUID, actor: User) -> Finding:
    rights.DISMISS.require(actor)
    found = get_or_refuse(Finding, pk=finding_id)
    return commit_on(found.refund_id, partial(_dismiss, found=found, actor=actor))


def propose_retraction(*, finding_id: UUID, actor: User, note: str) -> Retraction:
    rights.PROPOSE_RETRACTION.require(actor)
    note = clean_text(note, field="note", required=True)

    def step(unit: UnitOfWork, refund: Refund) -> Retraction:
        finding = get_or_refuse(Finding, pk=finding_id)
        earlier = finding.retraction
        if earlier and (earlier.proposed_by_id, earlier.note) == (actor.pk, note):
            return earlier
        if why := why_not_retractable(unit.payment_of(refund), refund, finding):
            raise Conflict("not_retractable", why)
        if earlier:
            message = f"{earlier.proposed_by} has proposed that already. Confirm or dismiss it."
            raise Conflict("changed", message)
        after = {"finding": finding_id, "note": note}
        what = f"{actor} proposes to retract the finding that {refund.reference} ({refund.money})"
        refund.proposed_retraction = with_note(f"{what} was {spoken(finding.outcome)}", note)
        unit.audit(refund, "retraction_proposed", actor=actor, after=after)
        return unit.add(
            Retraction(
                finding_id=finding_id, note=note, proposed_by_id=actor.pk, proposed_at=unit.now
            )
        )

    return commit_on(get_or_refuse(Finding, pk=finding_id).refund_id, step)


def confirm_retraction(*, retraction_id: UUID, actor: User) -> Retraction:
    """Looks up once more first: the provider may have settled the matter."""
    rights.CONFIRM.require(actor)
    found = get_or_refuse(Retraction, pk=retraction_id)
    require_second_person(actor, found.proposed_by_id, "retraction")
    if found.confirmed_at:
        return found

    def step(unit: UnitOfWork, refund: Refund, _: LookupResult | None) -> Retraction | Conflict:
        retraction = unit.lock(Retraction, retraction_id)
        if not retraction.confirmed_at:
            if retraction.dismissed_at:
                return Conflict("not_retractable", "This retraction was dismissed.")
            finding = get_or_refuse(Finding, pk=retraction.finding_id)
            if why := why_not_retractable(unit.payment_of(refund), refund, finding):
                return Conflict("not_retractable", why)
            _confirm(unit, refund, retraction, actor)
            findings.undo(unit, refund, retraction, actor=actor)
        return retraction

    return lookups.commit_after_lookup(found.finding.refund_id, step)


def dismiss_retraction(*, retraction_id: UUID, actor: User) -> Retraction:
    rights.DISMISS.require(actor)
    found = get_or_refuse(Retraction, pk=retraction_id)
    return commit_on(found.finding.refund_id, partial(_dismiss, found=found, actor=actor))


def waiting_finding(refund: Refund) -> Finding | None:
    return waiting_findings().filter(refund=refund.pk).first()


def _confirm(unit: UnitOfWork, refund: Refund, row: Proposal, actor: User) -> None:
    row.confirmed_by_id, row.confirmed_at = actor.pk, unit.now
    _conclude(unit, refund, row, "confirmed", actor)


def _dismiss(unit: UnitOfWork, refund: Refund, found: Proposal, actor: User) -> Proposal:
    row = unit.lock(type(found), found.pk)
    if row.confirmed_at:
        raise Conflict("wrong_state", f"This {row._meta.model_name} has been confirmed.")
    if row.dismissed_at is None:
        row.dismissed_at = unit.now
        _conclude(unit, refund, row, "dismissed", actor)
    return row


def _conclude(unit: UnitOfWork, refund: Refund, row: Proposal, verb: str, actor: User) -> None:
    if isinstance(row, Retraction):
        refund.proposed_retraction = ""
    after = {"finding": row.finding_id if isinstance(row, Retraction) else row.pk}
    unit.audit(refund, f"{row._meta.model_name}_{verb}", actor=actor, after=after)


def _why_not_confirmable(
    unit: UnitOfWork, refund: Refund, finding: Finding, lookup: LookupResult | None
) -> str | None:
    payment = unit.payment_of(refund)
    if finding.dismissed_at:
        return "This finding was dismissed, or a newer one has taken its place."
    if why := why_no_finding(payment, refund):
        return why
    observed, provider_id = lookup.result if lookup else None, finding.provider_refund_id
    if finding.outcome == Claim.NOT_MADE:
        at = lookup.asked_at if lookup else unit.now
        return why_not_absent(payment, refund, finding, observed, asked_at=at, spell=clock.spell)
    known = ProviderRefund.objects.filter(account=refund.account_id, provider_id=provider_id)
    named = payment.provider_refund(provider_id) or known.first()
    return why_not_made(payment, refund, provider_id, observed, named)


def _refuse_a_payments_id(payment: PaymentAggregate, refund: Refund, provider_id: str) -> None:
    record = payment.record
    if provider_id in (refund.payment_reference, record.provider_id, record.other_id):
        message = f"{provider_id} is the payment's id. Give the id of its refund."
        raise InvalidInput("invalid", message, field="provider_refund_id")
    # Where a refund is known by that id too, the payment is only somebody's mistyped request.
    others = Payment.objects.filter(Q(provider_id=provider_id) | Q(other_id=provider_id))
    if others.filter(is_missing=False).exists() and not payment.provider_refund(provider_id):
        message = f"{provider_id} is another payment's id. Give the id of this payment's refund."
        raise InvalidInput("invalid", message, field="provider_refund_id")


def _clean_provider_id(outcome: str, provider_id: str) -> str:
    if outcome == Claim.MADE:
        return clean_identifier(provider_id, field="provider_refund_id")
    if provider_id.strip():
        message = "A refund that was not made has no provider refund id."
        raise InvalidInput("invalid", message, field="provider_refund_id")
    return ""


def _clean_attachments(files: Sequence[tuple[str, bytes]]) -> list[tuple[str, bytes, str]]:
    if len(files) > MAX_ATTACHMENTS or any(len(data) > MAX_ATTACHMENT_BYTES for _, data in files):
        message = (
            f"Attach at most {MAX_ATTACHMENTS} files, of {MAX_ATTACHMENT_BYTES >> 20} MB each."
        )
        raise InvalidInput("too_large", message, field="attachments")
    return [
        (clean_text(name, field="attachments", limit=255), data, hashlib.sha256(data).hexdigest())
        for name, data in files
    ]
