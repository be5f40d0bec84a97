"""Whether a request and its payment name the same customer, and whether a text names one."""

import re
import unicodedata
from difflib import SequenceMatcher

from refunds.domain.identity import fold_reference
from refunds.domain.text import search_words

_EMAIL = re.compile(r"[^\s<>(),;]+@[^\s<>(),;]+")
_PREFIXED_ID = re.compile(r"\bcus_\w+")
_PAYER_CODE = re.compile(r"\b[2-9A-HJ-NP-Z]{13}\b")
_CODE = re.compile(r"\S*[\d_]\S*")
_WORD = re.compile(r"[^\W\d_]+")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "jr", "sr"})
_LEGAL_FORMS = frozenset({"inc", "llc", "ltd", "gmbh", "co", "corp", "plc", "bv", "ag", "sa"})
_PLACEHOLDERS = frozenset({"customer", "guest", "unknown"})
_NO_PART_OF_A_NAME = _TITLES | _LEGAL_FORMS | _PLACEHOLDERS
_LIKE_SPELLING = 0.8


def describe(name: str, email: str, provider_id: str) -> str:
    """Such as "Ann Lee <ann@shop.example> (cus_1)", from whichever parts are known."""
    who = f"{name} <{email}>" if name and email else name or email
    return f"{who} ({provider_id})" if who and provider_id else who or provider_id


def identifiers_in(text: str) -> set[str]:
    """The text itself, unless it is a word such as "guest", and any address or id in it."""
    if text.casefold() in _PLACEHOLDERS:
        return set()
    return {text, *_EMAIL.findall(text), *_PREFIXED_ID.findall(text)}


def clearly_differ(one: str, other: str) -> bool:
    return are_same(one, other) is False


def is_uncompared(named: str, payer: str) -> bool:
    return bool(named) and are_same(named, payer) is None


def are_same(one: str, other: str) -> bool | None:
    """Compares like with like: ids, or else addresses, or else names. None if it finds no pair."""
    if not one or not other:
        return None
    if one.casefold() == other.casefold():
        return True
    for pattern in (_PREFIXED_ID, _PAYER_CODE, _EMAIL):
        ours, theirs = ({s.casefold() for s in pattern.findall(text)} for text in (one, other))
        if ours and theirs:
            return not ours.isdisjoint(theirs)
    short, long = sorted((_name_in(one), _name_in(other)), key=len)
    if not short or _script(short) != _script(long):
        return None
    if "".join(short) == "".join(long):
        return True
    # "Bob Lee" may be "Robert Lee", but a first name alone makes nobody the same person.
    shares_surname = short[-1] in long or long[-1] in short
    return shares_surname or all(any(_alike(a, b) for b in long) for a in short)


def _name_in(text: str) -> list[str]:
    """Its words without case or accents, the surname last."""
    for pattern in (_EMAIL, _PAYER_CODE, _CODE):
        text = pattern.sub(" ", text)
    plain = re.sub("['\u2019]", "", _without_accents(text.casefold()))
    surname, _, given = plain.partition(",")
    return [w for w in _WORD.findall(f"{given} {surname}") if w not in _NO_PART_OF_A_NAME]


def _script(words: list[str]) -> str:
    return unicodedata.name(words[0][0], "").partition(" ")[0]


def _alike(one: str, other: str) -> bool:
    is_shortened = one.startswith(other) or other.startswith(one)
    return is_shortened or SequenceMatcher(None, one, other).ratio() >= _LIKE_SPELLING


class Name:
    """A customer's name, email address or id, as someone typed it."""

    def __init__(self, typed: str) -> None:
        self.words = _words(typed)
        address = re.search(r"[\w.+'-]+@[\w.-]*\w", fold_reference(typed))
        self._address = None
        if address:
            self.words = _words(address[0])
            # ann@shop.example is not mary.ann@shop.example, nor ann@shop.example.org.
            self._address = re.compile(rf"(?<![\w.+-]){re.escape(address[0])}(?![\w-]|\.\w)")

    def is_in(self, *values: object) -> bool:
        """Every word, in any order and spread over any of the values. An address must be whole."""
        text = _text_of(values)
        if self._address:
            return bool(self._address.search(fold_reference(text)))
        return self.words <= _words(text)

    def is_partly_in(self, *values: object) -> bool:
        """As a surname alone is."""
        if self._address:
            return self.is_in(*values)
        return not self.words.isdisjoint(_words(_text_of(values)))


def _text_of(value: object) -> str:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return " ".join(_text_of(each) for each in value)
    return "" if value is None else str(value)


def _words(text: str) -> set[str]:
    return set(search_words(_without_accents(text)))


def _without_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
