"""A zip file with the whole record of a sample of refunds."""

import hashlib
import heapq
import zipfile
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import IO

import orjson
from django.db.models import QuerySet
from django.utils.text import slugify

from reconciliation.exports import refunds as refund_rows
from refunds import audit
from refunds.domain.errors import InvalidInput
from refunds.domain.identity import fold_reference
from refunds.models import Attachment, Attempt, AuditEntry, Observation, Refund, Retraction
from refunds.queries.timeline import timeline
from refunds.spreadsheets.writing import csv_chunks

MAX_SAMPLE = 200


def named(references: Collection[str]) -> set[str]:
    wanted = {fold_reference(each): each for each in references}
    if len(wanted) > MAX_SAMPLE:
        message = f"A pack holds at most {MAX_SAMPLE} references."
        raise InvalidInput("too_many", message, field="references")
    found = Refund.objects.filter(folded_reference__in=wanted)
    if missing := wanted.keys() - set(found.values_list("folded_reference", flat=True)):
        names = ", ".join(sorted(wanted[each] for each in missing))
        raise InvalidInput("not_found", f"There is no refund {names}.", field="references")
    return set(wanted)


def drawn(population: QuerySet[Refund], *, size: int, seed: str) -> set[str]:
    """The lowest SHA-256 of seed and reference, so that an auditor can repeat the draw."""
    references = population.values_list("folded_reference", flat=True).distinct().iterator()
    ranked = ((hashlib.sha256(f"{seed}\n{each}".encode()).digest(), each) for each in references)
    return {reference for _, reference in heapq.nsmallest(size, ranked)}


def write_pack(file: IO[bytes], folded_references: Collection[str]) -> None:
    sample, sums = Refund.objects.filter(folded_reference__in=folded_references), []
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as pack:
        for name, content in _members(sample):
            pack.writestr(name, content)
            sums.append(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
        pack.writestr("SHA256SUMS", "".join(sums))


def _members(sample: QuerySet[Refund]) -> Iterator[tuple[str, bytes]]:
    yield "refunds.csv", b"".join(csv_chunks(refund_rows.HEADER, refund_rows.rows(sample)))
    for number, first in enumerate(sample.filter(generation=1).order_by("pk"), start=1):
        folder = f"{number:03}-{slugify(first.reference)[:60]}"
        family = sample.filter(folded_reference=first.folded_reference).order_by("generation")
        history = (
            [refund_rows.spell(line.at), line.generation, line.actor, line.summary, line.note]
            for line in timeline(first)
        )
        header = ["at", "generation", "actor", "what happened", "note"]
        yield f"{folder}/timeline.csv", b"".join(csv_chunks(header, history))
        records = [_record(refund) for refund in family]
        yield f"{folder}/records.json", orjson.dumps(records, option=orjson.OPT_INDENT_2)
        attachments = Attachment.objects.filter(finding__refund__in=family).order_by("pk")
        for index, each in enumerate(attachments.iterator(chunk_size=1), start=1):
            path = PurePosixPath(each.name)
            name = f"{index}-{slugify(path.stem)[:60]}.{slugify(path.suffix)[:10] or 'bin'}"
            yield f"{folder}/{name}", bytes(each.content)


def _record(refund: Refund) -> dict[str, object]:
    chain = AuditEntry.objects.filter(subject=str(refund.pk)).order_by("number")
    retractions = Retraction.objects.filter(finding__refund=refund).order_by("pk")
    return {
        "id": refund.pk,
        "state": refund.state,
        **audit.business_fields(refund),
        "approvals": list(refund.approvals.order_by("pk").values()),
        "attempts": list(Attempt.objects.filter(refund=refund).order_by("number").values()),
        "observations": list(Observation.objects.filter(refund=refund).order_by("pk").values()),
        "findings": list(refund.findings.order_by("pk").values()),
        "retractions": list(retractions.values()),
        "journal_entries": list(refund.journal_entries.order_by("pk").values()),
        "audit_entries": list(chain.values()),
    }
