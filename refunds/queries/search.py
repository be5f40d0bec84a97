"""Finds refunds, ours or outside, that have every word of a query."""

import re
from collections import Counter, defaultdict
from functools import reduce
from operator import or_
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from refunds.domain.identity import fold_reference
from refunds.domain.search import TRIGRAM, Term, terms_of
from refunds.domain.text import MAX_NAME_LENGTH, clean_text, email_in
from refunds.models import OutsideSearchEntry, ProviderRefund, Refund, RefundSearchEntry
from refunds.queries.rows import is_among

Row = TypeVar("Row", Refund, ProviderRefund)
READ_IN_ORDER = 10_000
SAMPLE = 100


def everything(rows: QuerySet[Row], query: str) -> QuerySet[Row]:
    """Its cost grows with the number of matches. For a list, use `one_page`."""
    return rows.filter(pk__in=_entries(rows, query).values("pk"))


def one_page(rows: QuerySet[Row], query: str, *, after: object, size: int) -> QuerySet[Row]:
    """The matches that `keyset_page` needs for this page. Filter `rows` first.

    The trigram index gives all matches or none, which is slow for a common word. So the newest
    rows are read in order, and only a word too rare to fill the page from them goes to the index.
    """
    entries = _entries(rows, query)
    newest = rows.order_by("-pk").values_list("pk", flat=True)
    if after is not None:
        newest, entries = newest.filter(pk__lt=after), entries.filter(pk__lt=after)
    edge = next(iter(newest[READ_IN_ORDER : READ_IN_ORDER + 1]), None)
    recent = Q(pk__gt=edge) if edge else Q()
    found = list(newest.filter(recent, pk__in=entries.filter(recent).values("pk"))[: size + 1])
    if edge and len(found) <= size:
        older = is_among(entries.filter(pk__lte=edge).values("pk"))
        found += newest.filter(older)[: size + 1 - len(found)]
    if rows.model is Refund and (address := email_in(query)):
        # Not among the entry's words: an agent's name would bury the customer who shares it.
        found += newest.filter(Q(on_behalf_of_email=address))[: size + 1]
    return rows.filter(pk__in=found)


def _entries(rows: QuerySet[Row], query: str) -> QuerySet[Any]:
    query = clean_text(query, field="search", limit=MAX_NAME_LENGTH)
    is_ours, terms = rows.model is Refund, terms_of(query)
    entries = RefundSearchEntry.objects.all() if is_ours else OutsideSearchEntry.objects.all()
    if not terms:  # A reference may have no letter or digit.
        exact = Refund.objects.filter(folded_reference=fold_reference(query))
        return entries.filter(pk__in=exact.values("pk"))
    names = {name for term in terms for name in term.names}
    named = _refunds_named(names) if is_ours else _outside_refunds_named(names)
    stop_words = _stop_words(entries, terms)
    return entries.filter(*(_has(term, named, stop_words) for term in terms))


def _stop_words(entries: QuerySet[Any], terms: list[Term]) -> set[str]:
    """Those that nearly every refund has, as "order" in "order-20544", if a rarer word is left.

    They must still match, but the index is not asked: it would read its list of all who have them.
    """
    words = {word for term in terms for word in term.parts[0].split()}
    if len(words) < 2:
        return set()
    sample = entries.order_by("-pk").values_list("words", flat=True)[:SAMPLE]
    counts = Counter(word for text in sample for word in words.intersection(text.split()))
    common = {word for word, count in counts.items() if count >= 0.9 * SAMPLE}
    return common if any(len(word) >= TRIGRAM for word in words - common) else set()


def _has(term: Term, named: dict[str, set[UUID]], stop_words: set[str]) -> Q:
    ids = term.ids.union(*(named[name] for name in term.names))
    parts = (_contains(part, stop_words) for part in term.parts)
    return reduce(or_, parts, Q(pk__in=ids) | Q(amount__in=term.amounts))


def _contains_unindexed(part: str) -> Q:
    return Q(GreaterThan(StrIndex("words", Value(part)), 0))


def _contains(part: str, stop_words: set[str]) -> Q:
    if part.isascii() and stop_words.intersection(part.split()):
        pieces = re.sub(r"\S+", lambda word: "|" if word[0] in stop_words else word[0], part)
        indexed = (piece for piece in pieces.split("|") if len(piece.strip()) >= TRIGRAM)
        return Q(_contains_unindexed(part), *(Q(words__contains=piece) for piece in indexed))
    if part.isascii():
        return Q(words__contains=part)
    with connection.cursor() as cursor:
        sql = """SELECT lower(unaccent(%s) COLLATE "C"), show_trgm('\u00e9') <> '{}'"""
        cursor.execute(sql, [part])
        part, locale_has_letters = cursor.fetchone()
    if not (beyond := "".join(each for each in part if not each.isascii()).encode().hex()):
        return Q(words__contains=part)
    if locale_has_letters and len(part) >= TRIGRAM:
        return Q(words__contains=part, beyond_ascii__contains=beyond)
    # Not LIKE: given a pattern with no trigram, PostgreSQL would read the whole index.
    return _contains_unindexed(part) & Q(beyond_ascii__contains=beyond)


def _called(names: set[str]) -> QuerySet[ProviderRefund]:
    """These come with a send's reply, which should not have to rewrite a text index."""
    traced = Q(trace_number__in=names) & ~Q(trace_number="")
    return ProviderRefund.objects.filter(Q(provider_id__in=names) | traced)


def _outside_refunds_named(names: set[str]) -> dict[str, set[UUID]]:
    named = defaultdict(set)
    for pk, *its_names in _called(names).values_list("pk", "provider_id", "trace_number"):
        for name in its_names:
            named[name].add(pk)
    return named


def _refunds_named(names: set[str]) -> dict[str, set[UUID]]:
    """With those of the same payment that have no provider's id yet: it may be one of them."""
    named = defaultdict(set)
    beside = ("payment__refunds", "payment__refunds__provider_refund_id")
    rows = _called(names).values_list("refund", *beside, "provider_id", "trace_number")
    for owner, pk, its_id, *its_names in rows:
        if pk and (pk == owner or not its_id):
            for name in its_names:
                named[name].add(pk)
    return named
