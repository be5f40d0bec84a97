"""Text that people and programs hand in."""

import re
import unicodedata

from refunds.domain.errors import InvalidInput
from refunds.domain.identity import fold_reference

MAX_NAME_LENGTH = 200
MAX_NOTE_LENGTH = 4000
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")
_ADDRESS = re.compile(r"[^\s<>(),;:@]+@[^\s<>(),;:@.]+(\.[^\s<>(),;:@.]+)+")
_WORD = re.compile(r"[^\W_]+")


def clean_text(
    text: str, *, field: str, limit: int = MAX_NOTE_LENGTH, required: bool = False
) -> str:
    text = text.strip()
    label = field.replace("_", " ")
    if len(text) > limit:
        raise InvalidInput("too_long", f"The {label} is over {limit} characters.", field=field)
    if required and not text:
        raise InvalidInput("required", f"The {label} is required.", field=field)
    if _UNSTORABLE.search(text):
        raise InvalidInput("invalid_text", f"The {label} holds a control character.", field=field)
    return text


def clean_identifier(text: str, *, field: str) -> str:
    """Refuses what cannot be seen: two ids that look alike must be alike."""
    text = clean_text(text, field=field, limit=MAX_NAME_LENGTH, required=True)
    if not unicodedata.normalize("NFKC", text).isprintable():
        message = f"The {field.replace('_', ' ')} holds a line break or an invisible character."
        raise InvalidInput("invalid_text", message, field=field)
    return unicodedata.normalize("NFC", text)


def email_in(text: str) -> str:
    """The address in lower case, also from "Ann Lee <ann@shop.example>". Empty if it is none."""
    named = re.fullmatch(r"[^<>]*<([^<>]+)>", text)
    address = (named[1] if named else text).strip().lower().removeprefix("mailto:")
    return address if _ADDRESS.fullmatch(address) and address.isprintable() else ""


def clean_email(text: str, *, field: str) -> str:
    text = clean_text(text, field=field, limit=MAX_NAME_LENGTH)
    if text and not email_in(text):
        message = f"The {field.replace('_', ' ')} must be one address, such as ann@shop.example."
        raise InvalidInput("bad_email", message, field=field)
    return email_in(text)


def search_words(*texts: str) -> list[str]:
    words = _WORD.findall(fold_reference(" ".join(texts)))
    return sorted({word[:MAX_NAME_LENGTH] for word in words})
