"""API tokens. Only a digest is stored, and it does not depend on the desk's secret."""

import hashlib
import secrets

from refunds.models import ApiToken, User
from refunds.transitions.commit import commit
from refunds.transitions.unit import Unit


def issue_token(*, user: User, actor: object) -> str:
    """The caller has checked that `actor` may: the command line, or an admin."""
    token = f"rd_{secrets.token_urlsafe(32)}"

    def step(unit: Unit) -> None:
        row = ApiToken(user_id=user.pk, digest=_digest(token), hint=token[-4:], created_at=unit.now)
        unit.add(row)
        unit.audit(f"user:{user.username}", "token_added", actor=actor, after={"token": row.pk})

    commit(step)
    return token


def authenticate(token: str) -> User | None:
    valid = User.objects.filter(
        tokens__digest=_digest(token), tokens__revoked_at=None, is_active=True
    )
    return valid.first()


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
