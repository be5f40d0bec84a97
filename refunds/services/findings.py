"""The operator path: one person's finding about a refund in doubt, confirmed by another."""

import hashlib
from collections.abc import Sequence
from uuid import UUID

from refunds import clock
from refunds.domain import rights
from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.domain.findings import why_no_finding, why_not_absent, why_not_made
from refunds.domain.states import spoken
from refunds.domain.text import clean_identifier, clean_text
from refunds.models import Attachment, Claim, Finding, ProviderRefund, Refund, User
from refunds.queries.rows import get_or_refuse
from refunds.services import lookups, provider_time
from refunds.store import findings
from refunds.store.commit import commit_on
from refunds.store.lookup_results import LookupResult
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

MAX_ATTACHMENTS = 5
MAX_ATTACHMENT_BYTES = 10 * 1024 * 1024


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
            _dismiss(unit, refund, unit.lock(Finding, earlier.pk), actor)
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
    if found.recorded_by_id == actor.pk:
        raise NotAllowed("own_finding", "Another person must confirm your finding.")
    if found.confirmed_at:
        return found
    provider_time.check(found.refund_id)
    lookup = lookups.read(lookups.read_unclaimed(found.refund_id))

    def step(unit: UnitOfWork, refund: Refund) -> Finding | str:
        finding = unit.lock(Finding, finding_id)
        lookups.record(unit, refund, lookup)
        if finding.confirmed_at:
            return finding
        if why := _why_not_confirmable(unit, refund, finding, lookup):
            return why
        finding.confirmed_by_id, finding.confirmed_at = actor.pk, unit.now
        unit.audit(refund, "finding_confirmed", actor=actor, after={"finding": finding.pk})
        findings.apply(unit, refund, finding, actor=actor)
        return finding

    outcome = commit_on(found.refund_id, step)
    if isinstance(outcome, str):  # Raised only now, so that the lookup stays on the record.
        raise Conflict("not_confirmable", outcome)
    return outcome


def dismiss_finding(*, finding_id: UUID, actor: User) -> Finding:
    rights.DISMISS.require(actor)

    def step(unit: UnitOfWork, refund: Refund) -> Finding:
        finding = unit.lock(Finding, finding_id)
        if finding.confirmed_at:
            raise Conflict("wrong_state", "This finding has been confirmed.")
        if finding.dismissed_at is None:
            _dismiss(unit, refund, finding, actor)
        return finding

    return commit_on(get_or_refuse(Finding, pk=finding_id).refund_id, step)


def waiting_finding(refund: Refund) -> Finding | None:
    return Finding.objects.filter(refund=refund.pk, confirmed_at=None, dismissed_at=None).first()


def _dismiss(unit: UnitOfWork, refund: Refund, finding: Finding, actor: User) -> None:
    finding.dismissed_at = unit.now
    unit.audit(refund, "finding_dismissed", actor=actor, after={"finding": finding.pk})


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
    if provider_id in (
        refund.payment_reference,
        payment.record.provider_id,
        payment.record.other_id,
    ):
        message = f"{provider_id} is the payment's id. Give the id of its refund."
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
