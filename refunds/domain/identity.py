"""A refund's two identities, the caller's reference and the provider's key; and versions."""

import hashlib
import json
import re
import unicodedata

_KEY = re.compile(r"([0-9a-f]{32})-([1-9][0-9]{0,4})")


def fold_reference(reference: str) -> str:
    """The spelling under which two references count as one."""
    folded = unicodedata.normalize("NFKC", reference).casefold()
    return unicodedata.normalize("NFKC", folded).strip()


def derive_key(*, payment_id: str, reference: str, generation: int) -> str:
    """No secret and no randomness, so that a restored database derives the same key."""
    stem = hashlib.sha256(f"{payment_id}\n{fold_reference(reference)}".encode()).hexdigest()[:32]
    return f"{stem}-{generation}"


def next_key(key: str) -> str:
    """A replacement keeps the stem, even if it corrects the payment that the stem came from."""
    stem, _, generation = key.partition("-")
    return f"{stem}-{int(generation) + 1}"


def stem_of(marker: str) -> str | None:
    """What all generations of a reference share. None for a marker that no desk made."""
    match = _KEY.fullmatch(marker)
    return match[1] if match else None


def version_of(*shown: object) -> str:
    """A short name for what a person was shown. Sent back with an answer, it reveals a change."""
    return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:16]
