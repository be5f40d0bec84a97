"""Walks every audit chain, and compares each refund with what its chain says of it."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from django.db.models import Exists, OuterRef, UUIDField
from django.db.models.functions import Cast, Collate

from refunds import audit
from refunds.models import AuditEntry, Refund, SystemTrail
from refunds.queries.account_names import former_names

PAGE = 500


def find_tampering() -> Iterator[str]:
    heads: Iterator[Refund | SystemTrail] = chain(
        Refund.objects.iterator(chunk_size=PAGE), SystemTrail.objects.iterator(chunk_size=PAGE)
    )
    renamed = former_names()
    while page := list(islice(heads, PAGE)):
        yield from _check_page(page, renamed)
    yield from _chains_without_a_head()


def _check_page(heads: Sequence[Refund | SystemTrail], renamed: dict[str, str]) -> Iterator[str]:
    entries = AuditEntry.objects.filter(subject__in=[str(head.pk) for head in heads])
    checks = {str(head.pk): _ChainCheck(head) for head in heads}
    for entry in entries.order_by("subject", "number").iterator(chunk_size=PAGE):
        checks[entry.subject].follow(entry)
    for check in checks.values():
        if problem := check.conclude(renamed):
            name = check.head.reference if isinstance(check.head, Refund) else check.head.subject
            yield f"{name} {problem}"


class _ChainCheck:
    def __init__(self, head: Refund | SystemTrail) -> None:
        self.head = head
        self._length, self._hash, self._problem = 0, "", ""
        self._audited: dict[str, object] = {}

    def follow(self, entry: AuditEntry) -> None:
        self._length += 1
        hashes = (audit.hash_of(entry, previous=self._hash, secret=s) for s in audit.secrets())
        if entry.number != self._length:
            self._problem = self._problem or f"has lost audit entry {self._length}"
        elif entry.hash not in hashes:
            problem = f"has an audit entry ({entry.number}) that was edited, or has another secret"
            self._problem = self._problem or problem
        self._hash = entry.hash
        if entry.number == 1:
            self._audited = dict(entry.after)
        self._audited |= {
            k: entry.after[k] for k in ("state", "approvals_needed") if k in entry.after
        }

    def conclude(self, renamed: dict[str, str]) -> str:
        head = self.head
        if self._problem:
            return self._problem
        is_sealed = head.audit_seal in (audit.seal_of(head, secret=s) for s in audit.secrets())
        if (self._length, self._hash) != (head.audit_length, head.audit_hash) or not is_sealed:
            return "has an audit chain that was cut short or added to"
        if isinstance(head, Refund):
            stored = {**audit.business_fields(head), "state": head.state}
            if renamed.get(str(self._audited.get("account_id"))) == head.account_id:
                self._audited["account_id"] = head.account_id
            if head.approved_at:
                stored["approvals_needed"] = head.approvals_needed
            if changed := [
                name for name, value in stored.items() if self._audited.get(name) != value
            ]:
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
