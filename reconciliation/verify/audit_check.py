"""Walks every audit chain, and compares each refund with what its chain says of it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

from django.db.models import Exists, OuterRef, UUIDField
from django.db.models.functions import Cast, Collate
from more_itertools import chunked

from refunds import audit
from refunds.models import AuditEntry, Refund, SystemTrail
from refunds.queries.account_names import former_names

PAGE = 500


def find_tampering() -> Iterator[str]:
    heads: Iterator[Refund | SystemTrail] = chain(
        Refund.objects.iterator(chunk_size=PAGE), SystemTrail.objects.iterator(chunk_size=PAGE)
    )
    renamed = former_names()
    for page in chunked(heads, PAGE):
        yield from _check_page(page, renamed)
    yield from _chains_without_a_head()


def _check_page(page: Sequence[Refund | SystemTrail], renamed: dict[str, str]) -> Iterator[str]:
    heads = {str(head.pk): head for head in page}
    entries = AuditEntry.objects.filter(subject__in=heads).order_by("subject", "number")
    chains = groupby(entries.iterator(chunk_size=PAGE), lambda entry: entry.subject)
    problems = {subject: _problem(heads[subject], found, renamed) for subject, found in chains}
    for subject, head in heads.items():
        if problem := problems[subject] if subject in problems else _problem(head, [], renamed):
            yield f"{head.reference if isinstance(head, Refund) else subject} {problem}"


def _problem(
    head: Refund | SystemTrail, entries: Iterable[AuditEntry], renamed: dict[str, str]
) -> str:
    length, last_hash, audited = 0, "", dict[str, object]()
    for length, entry in enumerate(entries, start=1):
        if entry.number != length:
            return f"has lost audit entry {length}"
        hashes = (audit.hash_of(entry, previous=last_hash, secret=s) for s in audit.secrets())
        if entry.hash not in hashes:
            return f"has an audit entry ({length}) that was edited, or has another secret"
        last_hash = entry.hash
        fields = entry.after if length == 1 else ("state", "approvals_needed")
        audited |= {name: entry.after[name] for name in fields if name in entry.after}
    is_sealed = head.audit_seal in (audit.seal_of(head, secret=s) for s in audit.secrets())
    if (length, last_hash) != (head.audit_length, head.audit_hash) or not is_sealed:
        return "has an audit chain that was cut short or added to"
    if isinstance(head, Refund):
        stored = {**audit.business_fields(head), "state": head.state}
        for name in ("reason_code", "on_behalf_of_email"):  # Chains begun by 0.1.0 have neither.
            audited.setdefault(name, "")
        if renamed.get(str(audited.get("account_id"))) == head.account_id:
            audited["account_id"] = head.account_id
        if head.approved_at:
            stored["approvals_needed"] = head.approvals_needed
        if changed := [name for name, value in stored.items() if audited.get(name) != value]:
            return f"differs from its audit chain in {', '.join(changed)}"
    return ""


def _chains_without_a_head() -> Iterator[str]:
    subjects = AuditEntry.objects.filter(number=1)
    of_refunds = subjects.exclude(subject__contains=":").exclude(
        Exists(Refund.objects.filter(pk=Cast(OuterRef("subject"), UUIDField())))
    )
    of_others = subjects.filter(subject__contains=":").exclude(
        Exists(SystemTrail.objects.filter(pk=Collate(OuterRef("subject"), "default")))
    )
    for orphans in (of_refunds, of_others):
        for subject in orphans.values_list("subject", flat=True).iterator(chunk_size=PAGE):
            yield f"{subject} has audit entries, but its record is gone"
