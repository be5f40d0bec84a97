"""Keeps a process from signing the audit chain with a secret that the desk does not have."""

import os

from django.conf import settings
from django.db import connection

from refunds import audit
from refunds.domain.errors import Conflict
from refunds.models import Refund, SystemTrail
from refunds.project import home
from refunds.store.commit import commit

# Its seal is made with the secret in use, which is how the database knows that secret.
_SECRET_TRAIL = "config:secret"
_SEALED = ("audit_length", "audit_hash", "audit_seal")


def refuse_unknown_secret(*, may_replace: bool) -> None:
    """A new secret is accepted from a process that also has the one that it replaces.

    A stray variable would replace the home's secret too, so only `may_replace` allows that.
    """
    heads = _sealed_heads()
    known = {key for key in audit.secrets() if any(_is_sealed_with(key, head) for head in heads)}
    if not heads or settings.SECRET_KEY in known:
        return
    if not known:
        raise Conflict(
            "unknown_secret",
            f"The database does not know the secret in {home.secret_source(settings.DESK_HOME)}, "
            "and nothing was changed. Use the running desk's REFUND_DESK_HOME and "
            f"{home.SECRET_VARIABLE}. If its secret is lost for good: "
            "refund-desk rotate_secret --lost",
        )
    is_retired = known & set(os.environ.get(home.RETIRED_VARIABLE, "").split())
    if os.environ.get(home.SECRET_VARIABLE, "").strip() and not (is_retired or may_replace):
        raise Conflict(
            "unknown_secret",
            f"The database does not know the secret in {home.SECRET_VARIABLE}, and nothing was "
            "changed. Unset it or, if it is to replace the home's, start `serve` with it first.",
        )


def record_secret() -> None:
    """From here on, a process that has only an earlier secret is refused."""
    head = SystemTrail.objects.filter(pk=_SECRET_TRAIL).first()
    if head is None or not _is_sealed_with(settings.SECRET_KEY, head):
        action = "secret_changed" if head else "secret_recorded"
        commit(lambda unit: unit.audit(_SECRET_TRAIL, action))


def _sealed_heads() -> list[Refund | SystemTrail]:
    """Reads only columns that every release has, because it runs before any migration."""
    if SystemTrail._meta.db_table not in connection.introspection.table_names():
        return []
    trails = SystemTrail.objects.only(*_SEALED)
    if recorded := trails.filter(pk=_SECRET_TRAIL).first():
        return [recorded]
    # Release 0.1.0 recorded no secret, and let any stray command seal the config's trail.
    heads: list[Refund | SystemTrail] = [
        *Refund.objects.only(*_SEALED).order_by("-pk")[:10],
        *trails.filter(pk__startswith="user:")[:10],
    ]
    return heads or list(trails[:10])


def _is_sealed_with(key: str, head: Refund | SystemTrail) -> bool:
    return head.audit_seal == audit.seal_of(head, secret=key)
