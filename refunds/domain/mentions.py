"""Whether text names a customer, however it orders, accents or breaks their name."""

import re
import unicodedata
from collections.abc import Iterator

from refunds.domain.identity import fold_reference
from refunds.domain.text import search_words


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
        text = _joined(values)
        if self._address:
            return bool(self._address.search(fold_reference(text)))
        return self.words <= _words(text)

    def is_partly_in(self, *values: object) -> bool:
        """As a surname alone is."""
        if self._address:
            return self.is_in(*values)
        return not self.words.isdisjoint(_words(_joined(values)))


def _joined(values: object) -> str:
    return " ".join(_texts_in(values))


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts_in(list(value.items()))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _texts_in(each)
    elif value is not None:
        yield str(value)


def _words(text: str) -> set[str]:
    letters = unicodedata.normalize("NFKD", text)
    return set(search_words("".join(c for c in letters if not unicodedata.combining(c))))
