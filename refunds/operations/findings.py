"""The operator path: one person's finding about a refund in doubt, confirmed by another."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from refunds import clock
from refunds.domain.errors import Conflict, InvalidInput, NotAllowed, NotFound
from refunds.domain.evidence import SeenRefund, Source, Status
from refunds.domain.roles import Role
from refunds.domain.states import State, Trigger, spoken
from refunds.domain.text import clean_identifier, clean_text
from refunds.models import Attachment, Claim, Finding, ProviderRefund, Refund, Sighting, User
from refunds.operations import lookups
from refunds.operations.access import require_person, require_role
from refunds.transitions import evidence, moves
from refunds.transitions.commit import commit_on
from refunds.transitions.payment_file import PaymentFile, is_as_asked
from refunds.transitions.readings import Reading
from refunds.transitions.unit import Unit

MAX_ATTACHMENTS = 5
MAX_ATTACHMENT_BYTES = 10 * 1024 * 1024
FOLLOWED_FOR = timedelta(days=30)  # The provider may yet prove the finding wrong.


def record_finding(
    *,
    refund_id: UUID,
    actor: User,
    outcome: str,
    evidence: str,
    provider_refund_id: str = "",
    attachments: Sequence[tuple[str, bytes]] = (),
) -> Finding:
    """It takes the place of any earlier finding that is not confirmed."""
    require_role(actor, Role.OPERATOR)
    if outcome not in tuple(Claim):
        raise InvalidInput("invalid", "The outcome must be made or not_made.", field="outcome")
    claim = {
        "outcome": outcome,
        "evidence": clean_text(evidence, field="evidence", required=True),
        "provider_refund_id": _clean_provider_id(outcome, provider_refund_id),
    }
    files = _clean_attachments(attachments)

    def step(unit: Unit, refund: Refund) -> Finding:
        if why := why_no_finding(unit.file_of(refund), refund):
            raise Conflict("wrong_state", why)
        waiting = Finding.objects.filter(refund=refund.pk, confirmed_at=None, dismissed_at=None)
        if not files and (same := waiting.filter(recorded_by=actor, **claim).first()):
            return same
        for earlier in waiting.values_list("pk", flat=True):
            unit.lock(Finding, earlier).dismissed_at = unit.now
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
    require_person(actor, Role.OPERATOR, Role.APPROVER)
    found = _get(finding_id)
    if found.recorded_by_id == actor.pk:
        raise NotAllowed("own_finding", "Another person must confirm your finding.")
    if found.confirmed_at:
        return found
    reading = lookups.read(lookups.errand_for(found.refund_id))

    def step(unit: Unit, refund: Refund) -> Finding | str:
        finding = unit.lock(Finding, finding_id)
        lookups.record(unit, refund, reading)
        if finding.confirmed_at:
            return finding
        file = unit.file_of(refund)
        if why := _why_not_confirmable(unit, file, refund, finding, reading):
            return why
        finding.confirmed_by_id, finding.confirmed_at = actor.pk, unit.now
        unit.audit(refund, "finding_confirmed", actor=actor, after={"finding": finding.pk})
        _apply(unit, file, refund, finding, actor)
        return finding

    outcome = commit_on(found.refund_id, step)
    if isinstance(outcome, str):  # Raised only now, so that the lookup stays on the record.
        raise Conflict("not_confirmable", outcome)
    return outcome


def dismiss_finding(*, finding_id: UUID, actor: User) -> Finding:
    require_role(actor, Role.OPERATOR, Role.APPROVER)

    def step(unit: Unit, refund: Refund) -> Finding:
        finding = unit.lock(Finding, finding_id)
        if finding.confirmed_at:
            raise Conflict("wrong_state", "This finding has been confirmed.")
        if finding.dismissed_at is None:
            finding.dismissed_at = unit.now
            unit.audit(refund, "finding_dismissed", actor=actor, after={"finding": finding.pk})
        return finding

    return commit_on(_get(finding_id).refund_id, step)


def why_no_finding(file: PaymentFile, refund: Refund) -> str | None:
    cannot_be_followed = refund.state == State.PENDING and not file.capabilities.has_lookup
    if refund.state == State.UNKNOWN or cannot_be_followed:
        return None
    return f"The refund is {spoken(refund.state)}, so it takes no finding."


def quiet_period_ends_at(file: PaymentFile, refund: Refund) -> datetime:
    since = refund.quiet_since or refund.state_since
    return since + timedelta(seconds=file.settings.quiet_period_seconds)


def _why_not_confirmable(
    unit: Unit, file: PaymentFile, refund: Refund, finding: Finding, reading: Reading | None
) -> str | None:
    if finding.dismissed_at:
        return "This finding was dismissed, or a newer one has taken its place."
    if why := why_no_finding(file, refund):
        return why
    if finding.outcome == Claim.MADE:
        return _why_not_that_one(file, refund, finding.provider_refund_id)
    quiet_ends_at = quiet_period_ends_at(file, refund)
    if refund.attempt_deadline or (reading.asked_at if reading else unit.now) < quiet_ends_at:
        return f"It is too early: the refund could still appear until {clock.spell(quiet_ends_at)}."
    if reading and not reading.is_complete:
        return "The lookup failed, so nothing shows that the refund is absent. Try again later."
    if file.payment.unlisted_minor >= refund.amount_minor:
        return "The payment's total counts a refund that the provider does not list yet."
    return None


def _why_not_that_one(file: PaymentFile, refund: Refund, provider_id: str) -> str | None:
    made = file.provider_refund(provider_id)
    if made is None:
        elsewhere = ProviderRefund.objects.filter(
            account=refund.account_id, provider_id=provider_id
        )
        return f"{provider_id} is a refund of another payment." if elsewhere.exists() else None
    if made.refund_id not in (None, refund.pk):
        return f"{provider_id} belongs to another of the desk's refunds."
    if not is_as_asked(made, refund):
        return f"{provider_id} is for {made.money}, or of another payment."
    return None


def _apply(unit: Unit, file: PaymentFile, refund: Refund, finding: Finding, actor: User) -> None:
    is_made = finding.outcome == Claim.MADE
    summary = f"Two people found that the refund was {spoken(finding.outcome)}."
    observation = moves.observe(
        unit,
        refund,
        source=Source.FINDING,
        outcome=Sighting.FOUND if is_made else Sighting.MISSED,
        summary=summary,
        asked_at=finding.recorded_at,
        body={"finding": finding.pk},
    )
    refund.follow_until = unit.now + FOLLOWED_FOR
    named = file.provider_refund(finding.provider_refund_id)
    for made in file.made_for(refund):
        made.overruled |= made is not named and is_as_asked(made, refund)
    if not is_made:
        moves.move(unit, refund, Trigger.FOUND_NOT_MADE, actor=actor, failure=summary)
    elif named and named.refund_id is None and file.capabilities.has_lookup:
        named.refund_id = refund.pk  # It has lost its marker. Its status is the provider's to say.
        evidence.settle(unit, file)
    else:
        if named:
            named.refund_id = refund.pk
        seen = SeenRefund(
            id=finding.provider_refund_id,
            payment_id="",
            marker=refund.key,
            money=refund.money,
            status=Status.SUCCEEDED,
        )
        evidence.take(
            unit,
            refund.account_id,
            [seen],
            source=Source.FINDING,
            asked_at=unit.now,
            near=file,
            observation=observation,
        )


def _get(finding_id: UUID) -> Finding:
    finding = Finding.objects.filter(pk=finding_id).first()
    if finding is None:
        raise NotFound("not_found", "There is no such finding.")
    return finding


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
