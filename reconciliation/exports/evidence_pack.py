"""A zip file with the whole record of a sample of refunds."""

import hashlib
import heapq
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import PurePosixPath
from typing import IO

import orjson
from django.db.models import F, QuerySet
from django.db.models.functions import Lower
from django.utils.text import slugify

from reconciliation.exports import outside as outside_rows
from reconciliation.exports import refunds as refund_rows
from reconciliation.models import ReportLine
from refunds import audit
from refunds.domain.errors import InvalidInput
from refunds.domain.identity import fold_reference
from refunds.models import (
    Attachment,
    Attempt,
    AuditEntry,
    Event,
    Observation,
    ProviderRefund,
    Refund,
    Retraction,
)
from refunds.queries.outside import outside_refunds
from refunds.queries.timeline import Entry, outside_timeline, timeline
from refunds.spreadsheets.writing import csv_chunks

MAX_SAMPLE = 200


def named(references: Collection[str]) -> set[str]:
    """An outside refund has no reference, so it goes by the provider's id, here and in a draw."""
    wanted = {fold_reference(each): each for each in references}
    if len(wanted) > MAX_SAMPLE:
        message = f"A pack holds at most {MAX_SAMPLE} references."
        raise InvalidInput("too_many", message, field="references")
    found = Refund.objects.filter(folded_reference__in=wanted)
    known = {*found.values_list("folded_reference", flat=True), *_names(_outside_named(wanted))}
    if missing := wanted.keys() - known:
        names = ", ".join(sorted(wanted[each] for each in missing))
        raise InvalidInput("not_found", f"There is no refund {names}.", field="references")
    return set(wanted)


def drawn(
    population: QuerySet[Refund], outside: QuerySet[ProviderRefund], *, size: int, seed: str
) -> set[str]:
    """The lowest SHA-256 of seed and reference, so that an auditor can repeat the draw."""
    ours = population.values_list("folded_reference", flat=True).distinct().iterator()
    references = chain(ours, _names(outside))
    ranked = ((hashlib.sha256(f"{seed}\n{each}".encode()).digest(), each) for each in references)
    return {reference for _, reference in heapq.nsmallest(size, ranked)}


def _names(outside: QuerySet[ProviderRefund]) -> Iterator[str]:
    return outside.values_list(Lower("provider_id"), flat=True).distinct().iterator()


def _outside_named(names: Collection[str]) -> QuerySet[ProviderRefund]:
    return outside_refunds().alias(name=Lower("provider_id")).filter(name__in=names)


def write_pack(
    file: IO[bytes], folded_references: Collection[str], *, choice: Mapping[str, object]
) -> None:
    """`choice` says how the references were chosen."""
    sample, sums = Refund.objects.filter(folded_reference__in=folded_references), []
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as pack:
        members = _members(sample, _outside_named(folded_references))
        for name, content in chain([("sample.json", _json(choice))], members):
            pack.writestr(name, content)
            sums.append(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
        pack.writestr("SHA256SUMS", "".join(sums))


def _members(
    sample: QuerySet[Refund], outside: QuerySet[ProviderRefund]
) -> Iterator[tuple[str, bytes]]:
    rows = chain(refund_rows.rows(sample), outside_rows.rows(outside))
    yield "refunds.csv", b"".join(csv_chunks(refund_rows.HEADER, rows))
    for number, row in enumerate(outside.order_by("pk"), start=1):
        folder = f"outside-{number:03}-{slugify(row.provider_id)[:60]}"
        yield f"{folder}/timeline.csv", _timeline_csv(outside_timeline(row))
        reported = _report_rows(row.account_id, [row.provider_id])
        yield (
            f"{folder}/records.json",
            _json([{**outside_rows.record(row), "report_rows": reported}]),
        )
    for number, first in enumerate(sample.filter(generation=1).order_by("pk"), start=1):
        folder = f"{number:03}-{slugify(first.reference)[:60]}"
        family = sample.filter(folded_reference=first.folded_reference).order_by("generation")
        yield f"{folder}/timeline.csv", _timeline_csv(timeline(first))
        records = [_record(refund) for refund in family]
        yield f"{folder}/records.json", _json(records)
        attachments = Attachment.objects.filter(finding__refund__in=family).order_by("pk")
        for index, each in enumerate(attachments.iterator(chunk_size=1), start=1):
            path = PurePosixPath(each.name)
            name = f"{index}-{slugify(path.stem)[:60]}.{slugify(path.suffix)[:10] or 'bin'}"
            yield f"{folder}/{name}", bytes(each.content)


def _json(value: object) -> bytes:
    return orjson.dumps(value, default=str, option=orjson.OPT_INDENT_2)


def _report_rows(account: str, provider_ids: Collection[str]) -> list[object]:
    """As each file gave them, also one that was corrected or withdrawn since."""
    lines = ReportLine.objects.filter(row__account=account, row__provider_id__in=provider_ids)
    lines = lines.annotate(
        provider_id=F("row__provider_id"),
        file_name=F("report__file_name"),
        file_sha256=F("report__sha256"),
        withdrawn_at=F("report__withdrawn_at"),
    )
    return list(lines.order_by("pk").values())


def _timeline_csv(lines: Iterable[Entry]) -> bytes:
    history = (
        [refund_rows.spell(line.at), line.generation, line.actor, line.summary, line.note]
        for line in lines
    )
    return b"".join(csv_chunks(["at", "generation", "actor", "what happened", "note"], history))


def _record(refund: Refund) -> dict[str, object]:
    audited = AuditEntry.objects.filter(subject=str(refund.pk)).order_by("number")
    retractions = Retraction.objects.filter(finding__refund=refund).order_by("pk")
    # Its events also name a provider refund that only a withdrawn report had tied to it.
    named = Event.objects.filter(refund=refund.pk).values_list("snapshot__provider_refund_id")
    known = refund.provider_refunds.values_list("provider_id")
    return {
        "id": refund.pk,
        "state": refund.state,
        **audit.business_fields(refund),
        "approvals": list(refund.approvals.order_by("pk").values()),
        "attempts": list(Attempt.objects.filter(refund=refund).order_by("number").values()),
        "observations": list(Observation.objects.filter(refund=refund).order_by("pk").values()),
        "report_rows": _report_rows(refund.account_id, [name for (name,) in (*named, *known)]),
        "findings": list(refund.findings.order_by("pk").values()),
        "retractions": list(retractions.values()),
        "adjustments": list(refund.adjustments.order_by("pk").values()),
        "journal_entries": list(refund.journal_entries.order_by("pk").values()),
        "audit_entries": list(audited.values()),
    }
