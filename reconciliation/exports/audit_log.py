"""The audit entries that are not a refund's: people, tokens, accounts, config, batches, months."""

from collections.abc import Iterator

import orjson
from django.db.models import Q, QuerySet

from reconciliation.close.period import Period
from reconciliation.exports.refunds import spell
from refunds.models import AuditEntry
from refunds.spreadsheets.writing import Cell

HEADER = ["at", "subject", "number", "actor", "action", "before", "after", "hash"]


def entries(period: Period, text: str = "") -> QuerySet[AuditEntry]:
    found = AuditEntry.objects.filter(subject__contains=":", **period.of("created_at"))
    if text:
        action = text.replace(" ", "_")
        matches = Q(subject__icontains=text) | Q(actor__iexact=text) | Q(action__icontains=action)
        found = found.filter(matches)
    return found


def rows(period: Period, text: str = "") -> Iterator[list[Cell]]:
    for each in entries(period, text).order_by("pk").iterator():
        changes = (orjson.dumps(values).decode() for values in (each.before, each.after))
        at = spell(each.created_at)
        yield [at, each.subject, each.number, each.actor, each.action, *changes, each.hash]
