"""A backup is a zip file: a manifest with the desk's secrets, and pg_dump's SQL."""

from typing import Literal

from pydantic import AwareDatetime, BaseModel

MANIFEST = "manifest.json"
DUMP = "database.sql"


class Manifest(BaseModel):
    format: Literal["refund-desk-backup-1"] = "refund-desk-backup-1"
    taken_at: AwareDatetime
    migrations: list[tuple[str, str]]
    secret_keys: list[str]  # Without them the audit chain cannot be verified.
