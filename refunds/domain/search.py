"""The one spelling in which text is stored for search and asked for, and what a query means."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import unquote
from uuid import UUID

from refunds.domain.identity import fold_reference

_UNSPOKEN = re.compile("[\u0300-\u036f'\u2019]")  # Accents, and the mark in O'Brien.
_WORD = re.compile(r"[^\W_]+")
_TERM = re.compile(r'["\u201c]([^"\u201d]+)["\u201d]|(\S+)')
_LINK = re.compile(r"(?:https?://[^/]+|[\w.-]+\.[a-z]{2,})(/.*)", re.IGNORECASE)
_ID_IN_A_LINK = re.compile(r"\b(?!acct_)(?:[a-z]{2,3}_\w{6,}|[0-9A-Z]{12,})\b")
_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_FIGURE = re.compile(r"(?:[A-Z]{0,2}[^\w\s#])?([0-9][0-9.,']{0,24})[^\w\s]?")
TRIGRAM = 3


@dataclass(frozen=True, slots=True)
class Term:
    """One word of a query. A refund has it if it has any one of these."""

    parts: tuple[str, ...]  # Of its searchable text.
    amounts: frozenset[Decimal]
    names: frozenset[str]  # A provider's id for it, or its trace number.
    ids: frozenset[UUID]


def searchable(*values: object) -> str:
    """Their words with a space on each side. Folded here, since SQL's case depends on a locale."""
    decomposed = unicodedata.normalize("NFD", fold_reference(_flat(values)))
    words = _WORD.findall(unicodedata.normalize("NFC", _UNSPOKEN.sub("", decomposed)))
    return f" {' '.join(words)} " if words else ""


def _flat(value: object) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return " ".join(dict.fromkeys(map(_flat, value)))
    return "" if value is None else str(value)


def terms_of(query: str) -> list[Term]:
    found = _TERM.findall(unicodedata.normalize("NFKC", query))
    return [_term(a or b, is_whole=bool(a)) for a, b in found if searchable(a or b)]


def _term(typed: str, *, is_whole: bool) -> Term:
    words, amounts, link = searchable(typed), _amounts(typed), _LINK.fullmatch(typed)
    part = words.strip()
    if is_whole or (amounts and not typed.isdigit()):
        part = words
    elif part.isascii() and max(map(len, part.split())) < TRIGRAM:
        part = f" {part}"  # The index finds so short a part only at the start of a word.
    linked = _ID_IN_A_LINK.findall(unquote(link[1])) if link else []
    return Term(
        parts=(part, *map(searchable, linked)),
        amounts=amounts,
        names=frozenset({typed, *linked}),
        ids=frozenset(map(UUID, _UUID.findall(typed))),
    )


def _amounts(typed: str) -> frozenset[Decimal]:
    """With a decimal point or a decimal comma. Unlike a request, a search may take both."""
    figure = _FIGURE.fullmatch(typed)
    readings = (
        re.fullmatch(
            rf"(\d+|\d{{1,3}}(?:[{group}']\d{{2,3}})*[{group}']\d{{3}})(?:[{mark}](\d+))?",
            figure[1],
        )
        for mark, group in (".,", ",.")
        if figure
    )
    return frozenset(
        Decimal(f"{re.sub('[^0-9]', '', each[1])}.{each[2] or 0}") for each in readings if each
    )
