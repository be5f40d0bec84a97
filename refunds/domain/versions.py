"""A short name for what a person was shown. Sent back with their answer, it reveals a change."""

import hashlib
import json


def version_of(*shown: object) -> str:
    return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:16]
