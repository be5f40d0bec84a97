"""A refund's history from the audit chain, attempts, observations and journal, in a few queries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from refunds.audit import DESK
from refunds.clients import capabilities_of
from refunds.domain import rights
from refunds.domain.evidence import Source
from refunds.domain.states import Trigger, spoken
from refunds.models import (
    Approval,
    Attempt,
    AuditEntry,
    Case,
    CaseNote,
    Decision,
    EntryKind,
    JournalEntry,
    Observation,
    ProviderRefund,
    Refund,
    User,
)
from refunds.providers.base import Capabilities
from refunds.queries.outside import audit_subject, observations_of


class Kind(StrEnum):
    REQUEST = "request"
    APPROVAL = "approval"
    ATTEMPT = "attempt"
    OBSERVATION = "observation"
    STATE = "state"
    FINDING = "finding"
    ADJUSTMENT = "adjustment"
    CASE = "case"
    NOTE = "note"
    JOURNAL = "journal"
    AUDIT = "audit"  # Any other audit entry.


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    at: datetime
    kind: Kind
    action: str  # An audit entry's action, an observation's source, or a journal entry's kind.
    summary: str
    note: str = ""  # A person's own words, or the cause.
    actor: str = ""  # Empty where no person acted.
    state: str = ""  # The state that it led to, if it changed.
    refund_id: UUID | None = None
    generation: int | None = None
    details: dict[str, Any] = field(default_factory=dict)  # JSON, with no customer data.
    repeats: int = 1


_SENTENCES: dict[str, tuple[Kind, str]] = {
    "requested": (Kind.REQUEST, "Requested by {actor}"),
    "approval_added": (Kind.APPROVAL, "Approved by {actor}. Another approval is needed"),
    Trigger.APPROVED: (Kind.APPROVAL, "Approved by {actor}"),
    Trigger.REJECTED: (Kind.APPROVAL, "Rejected by {actor}"),
    "released": (Kind.APPROVAL, "Released by {actor}"),
    Trigger.SENT: (Kind.ATTEMPT, "Began sending to {provider}"),
    "replayed": (Kind.ATTEMPT, "Began sending the same request to {provider} again, by {actor}"),
    "replay_not_sent": (Kind.AUDIT, "A replay by {actor} sent nothing"),
    Trigger.CANCELLED: (Kind.STATE, "Cancelled by {actor}"),
    Trigger.CHECK_REFUSED: (Kind.STATE, "Failed the check before sending. Nothing was sent"),
    Trigger.NOT_SENT: (Kind.STATE, "It had no effect, so it will be sent later"),
    Trigger.REFUSED: (Kind.STATE, "{provider} refused it"),
    Trigger.IN_DOUBT: (Kind.STATE, "The outcome is unknown"),
    Trigger.SEEN_PENDING: (Kind.STATE, "The refund is on its way"),
    Trigger.SEEN_SUCCEEDED: (Kind.STATE, "The refund succeeded"),
    Trigger.SEEN_FAILED: (Kind.STATE, "The refund failed"),
    Trigger.FOUND_NOT_MADE: (Kind.STATE, "The refund counts as failed"),
    Trigger.RETRACTED: (Kind.STATE, "The outcome is unknown again"),
    "rules_applied": (Kind.AUDIT, "Approval rules and limits"),
    "held": (Kind.AUDIT, "Put on hold"),
    "release_needed": (Kind.AUDIT, "It needs a release after a restore"),
    "looked_up": (Kind.AUDIT, "Looked up by {actor}"),
    "accepted": (Kind.JOURNAL, "Accepted into the books by {actor}"),
    "replaced": (Kind.AUDIT, "Replaced by {actor}"),
    "finding_recorded": (Kind.FINDING, "Finding by {actor}: the refund was {outcome}"),
    "finding_confirmed": (Kind.FINDING, "Finding confirmed by {actor}"),
    "finding_dismissed": (Kind.FINDING, "Finding dismissed by {actor}"),
    "retraction_proposed": (Kind.FINDING, "Retracting the finding proposed by {actor}"),
    "retraction_confirmed": (Kind.FINDING, "Retraction confirmed by {actor}"),
    "retraction_dismissed": (Kind.FINDING, "The retraction was turned down by {actor}"),
    "rest_requested": (Kind.AUDIT, "The rest was requested by {actor}"),
    "adjustment_recorded": (Kind.ADJUSTMENT, "{amount} recorded as {kind} by {actor}"),
    "adjustment_confirmed": (Kind.ADJUSTMENT, "{amount} confirmed as {kind} by {actor}"),
    "adjustment_dismissed": (Kind.ADJUSTMENT, "{amount} {kind}: dismissed by {actor}"),
    "adjustment_restored": (Kind.ADJUSTMENT, "{amount} is {kind} again: its refund was paid"),
    "adjustment_undone": (Kind.ADJUSTMENT, "{amount} is no longer {kind}: a refund came back"),
    "case_opened": (Kind.CASE, "Case opened ({kind})"),
    "case_assigned": (Kind.CASE, "Case assigned to {owner} by {actor}"),
    "close_proposed": (Kind.CASE, "Closing as {resolution} proposed by {actor}"),
    "close_withdrawn": (Kind.CASE, "The proposal to close was turned down by {actor}"),
    "case_closed": (Kind.CASE, "Case closed ({kind}) by {actor}"),
    "note_added": (Kind.NOTE, "Note by {actor}"),
}
_DECISIONS: dict[str, Decision] = {
    "approval_added": Decision.APPROVED,
    **{decision.value: decision for decision in Decision},
}
_NOTE_KEYS = ("note", "failure", "hold", "evidence", "summary", "reason")
# One commit has one time. In it, asking comes first, then evidence, then what that led to.
_ASKING = ("looked_up", "finding_confirmed", "retraction_confirmed")
_RANKS = {Kind.OBSERVATION: 1, Kind.JOURNAL: 3}


def timeline(refund: Refund) -> list[Entry]:
    """Oldest first, over every generation of the refund's reference."""
    generations = Refund.objects.filter(folded_reference=refund.folded_reference)
    family = {r.pk: r for r in generations.select_related("account", "on_behalf_of")}
    provider = capabilities_of(family[refund.pk].account.provider)
    observations = Observation.objects.filter(refund__in=family).order_by("pk")
    journal = JournalEntry.objects.filter(refund__in=family).order_by("pk")
    entries = [
        *_audited(family, provider),
        *(_observed(each, provider) for each in observations),
        *map(_booked, journal),
    ]
    generation = {pk: each.generation for pk, each in family.items()}
    placed = [replace(e, generation=generation[e.refund_id]) for e in entries if e.refund_id]
    return sorted(placed, key=lambda each: (each.at, _rank(each), each.generation))


def readable_by(user: User, entries: list[Entry]) -> list[Entry]:
    """The journal is the back office's, on a refund's timeline too."""
    if rights.READ_BACK_OFFICE.allows(user):
        return entries
    return [entry for entry in entries if entry.kind != Kind.JOURNAL]


def case_timeline(case: Case) -> list[Entry]:
    """Oldest first: what people and the desk did with one case."""
    # A case about a debt passes from one try to the next.
    tries = Refund.objects.filter(payment=case.payment_id).values_list("pk", flat=True)
    subjects = [f"case:{case.pk}", str(case.refund_id), *map(str, tries if case.refund_id else ())]
    audited = AuditEntry.objects.filter(subject__in=subjects, after__case=str(case.pk))
    notes = {str(note.pk): note.text for note in case.notes.all()}
    return [_entry(each, "", notes) for each in audited.order_by("created_at", "number")]


def outside_timeline(row: ProviderRefund) -> list[Entry]:
    """Oldest first: the history of a refund that was made outside the desk."""
    provider = capabilities_of(row.account.provider)
    audited = AuditEntry.objects.filter(subject=audit_subject(row)).order_by("number")
    entries = [
        *(_entry(each, provider.label, {}) for each in audited),
        *(_observed(each, provider) for each in observations_of(row)),
        *(entry for case in row.cases.order_by("pk") for entry in case_timeline(case)),
        *map(_booked, row.journal_entries.order_by("pk")),
    ]
    return sorted(entries, key=lambda each: (each.at, _rank(each)))


def condensed(entries: Sequence[Entry]) -> list[Entry]:
    """A run of lookups that showed the same thing becomes its last, with their number."""
    kept: list[Entry] = []
    for entry in entries:
        last = kept[-1] if kept else None
        if last and entry.action == last.action == Source.LOOKUP and entry.summary == last.summary:
            kept[-1] = replace(entry, repeats=last.repeats + 1)
        else:
            kept.append(entry)
    return kept


def _rank(entry: Entry) -> int:
    return 0 if entry.action in _ASKING else _RANKS.get(entry.kind, 2)


def _audited(family: dict[UUID, Refund], provider: Capabilities) -> Iterator[Entry]:
    attempts = {(a.refund_id, a.number): a for a in Attempt.objects.filter(refund__in=family)}
    decided = Approval.objects.filter(refund__in=family).select_related("approver")
    approvals = list(decided.order_by("pk"))
    notes = {str(n.pk): n.text for n in CaseNote.objects.filter(case__refund__in=family)}
    subjects = [str(pk) for pk in family]
    for audited in AuditEntry.objects.filter(subject__in=subjects).order_by("number"):
        refund = family[UUID(audited.subject)]
        entry = replace(_entry(audited, provider.label, notes), refund_id=refund.pk)
        if entry.kind == Kind.REQUEST:
            person = f" for {refund.asked_for}" if refund.asked_for else ""
            entry = replace(entry, summary=f"{refund.money} requested by {audited.actor}{person}")
        elif attempt := attempts.get((refund.pk, audited.after.get("attempt"))):
            request = {"url": attempt.url, "headers": attempt.headers, "body": attempt.body}
            entry = replace(entry, details={"request": request, **entry.details})
        elif approval := _take_approval(approvals, entry):
            shown = {"policy": approval.policy, "payment_shown": approval.payment_shown}
            summary = entry.summary if entry.actor else "Approved automatically, by policy"
            entry = replace(
                entry, summary=summary, note=approval.note, details=shown | entry.details
            )
        yield entry


def _take_approval(approvals: list[Approval], entry: Entry) -> Approval | None:
    wanted = (entry.refund_id, _DECISIONS.get(entry.action), entry.actor)
    for approval in approvals:
        if (approval.refund_id, approval.decision, str(approval.approver or "")) == wanted:
            approvals.remove(approval)
            return approval
    return None


def _entry(audited: AuditEntry, provider: str, notes: dict[str, str]) -> Entry:
    after, actor = audited.after, "" if audited.actor == DESK else audited.actor
    kind, sentence = _SENTENCES.get(audited.action, (Kind.AUDIT, "{action} by {actor}"))
    words = {name: spoken(str(after.get(name))) for name in ("kind", "outcome", "resolution")}
    note = next((str(after[key]) for key in _NOTE_KEYS if after.get(key)), "")
    if audited.action == "case_closed" and actor:
        sentence += " as {resolution}"
    return Entry(
        at=audited.created_at,
        kind=kind,
        action=audited.action,
        summary=sentence.format(
            actor=actor or "the desk",
            provider=provider,
            amount=after.get("amount"),
            action=spoken(audited.action).capitalize(),
            owner=after.get("owner") or "nobody",
            **words,
        ),
        note=notes.get(note, "") if kind == Kind.NOTE else note,
        actor=actor,
        state=after.get("state", ""),
        details={
            "before": audited.before,
            "after": after,
            "audit_number": audited.number,
            "audit_hash": audited.hash,
        },
    )


def _observed(observation: Observation, provider: Capabilities) -> Entry:
    note = ""
    if observation.source == Source.REPLAY:
        note = _replay_proof(observation.body, provider)
    elif observation.source == Source.REPLY and observation.body.get("replayed"):
        note = (
            f"This was a first send, yet {provider.label} knew its key "
            f"({provider.replay_marker}: true). The answer is that of an earlier request."
        )
    return Entry(
        at=observation.recorded_at,
        kind=Kind.OBSERVATION,
        action=observation.source,
        summary=observation.summary,
        note=note,
        refund_id=observation.refund_id,
        details={
            "source": observation.source,
            "outcome": observation.outcome,
            "asked_at": observation.asked_at.isoformat(),
            "request_id": observation.request_id,
            **observation.body,
        },
    )


def _replay_proof(body: dict[str, Any], provider: Capabilities) -> str:
    sentences = []
    if body.get("replayed") is not None:
        meaning = "It knew this request" if body["replayed"] else "It took this request as new"
        sentences.append(f"{meaning} ({provider.replay_marker}: {str(body['replayed']).lower()}).")
    if body.get("same_identity") is not None:
        same = body["same_identity"]
        sentences.append("The same refund as before." if same else "Not the refund seen before.")
    if count := body.get("refunds_with_key"):
        sentences.append(f"Refunds at {provider.label} with this key: {count}.")
    return " ".join(sentences)


def _booked(entry: JournalEntry) -> Entry:
    at_provider = {EntryKind.REFUND: "Booked", EntryKind.REVERSAL: "Reversed in the books:"}
    what = at_provider.get(EntryKind(entry.kind), f"Booked as {spoken(entry.kind)}:")
    return Entry(
        at=entry.created_at,
        kind=Kind.JOURNAL,
        action=entry.kind,
        summary=f"{what} {entry.money} on {entry.posted_on}",
        note=f"Debit {entry.debit_account}, credit {entry.credit_account}.",
        refund_id=entry.refund_id,
        details={
            "journal_entry": str(entry.pk),
            "observation": entry.observation_id and str(entry.observation_id),
        },
    )
