"""API tokens. Only a digest is stored, and it does not depend on the desk's secret."""

import hashlib
import secrets
from uuid import UUID

from refunds.domain.errors import Conflict, NotAllowed
from refunds.models import ApiToken, User
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork
from refunds.users import users


def issue_token(*, user: User, actor: object = users.COMMAND_LINE) -> str:
    """For any user, and so for the command line alone."""
    return commit(lambda unit: _add_token(unit, unit.lock(User, user.pk), actor))


def issue_service_token(*, name: str, actor: User, made_before: int | None = None) -> str:
    """`made_before` is how many the user had ever had, so that a repeated form makes no second."""
    users.require_manager(actor)

    def step(unit: UnitOfWork, user: User) -> str:
        if refusal := why_no_token(user, actor):
            raise NotAllowed("token_refused", refusal)
        if made_before not in (None, user.tokens.count()):
            message = (
                "No further token was made: one has been made since you opened the page. "
                "It cannot be shown again, so revoke it if it is lost."
            )
            raise Conflict("token_made", message)
        user.shown_to = sorted({*user.shown_to, actor.username})
        return _add_token(unit, user, actor)

    return users.commit_on_user(name, step)


def why_no_token(user: User, admin: User) -> str | None:
    if not user.is_service:
        return "A person's token comes from the command line, so that no admin can act as them."
    if held := [role for role in users.roles_beyond(admin) if role in user.roles]:
        return (
            f"With this token you could act as {' and '.join(held)} beside your own roles, "
            f"so it comes from the command line: refund-desk add_token {user}"
        )
    return None


def revoke_tokens(*, name: str, token_id: UUID | None = None, actor: users.Manager) -> int:
    """All of the user's, or the one named. Gives how many."""
    users.require_manager(actor)

    def step(unit: UnitOfWork, user: User) -> int:
        live = user.tokens.filter(revoked_at=None, **({"pk": token_id} if token_id else {}))
        if ids := list(live.values_list("pk", flat=True)):
            live.update(revoked_at=unit.now)
            unit.audit(users.subject_of(user), "tokens_revoked", actor=actor, after={"tokens": ids})
        return len(ids)

    return users.commit_on_user(name, step)


def token_in(authorization: str) -> str | None:
    """Of an Authorization header. None unless its scheme is Bearer."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def authenticate(token: str) -> User | None:
    valid = User.objects.filter(
        tokens__digest=_digest(token), tokens__revoked_at=None, is_active=True
    )
    return valid.first()


def _add_token(unit: UnitOfWork, user: User, actor: object) -> str:
    users.require_active(user)
    token = f"rd_{secrets.token_urlsafe(32)}"
    row = ApiToken(user_id=user.pk, digest=_digest(token), hint=token[-4:], created_at=unit.now)
    unit.add(row)
    unit.audit(users.subject_of(user), "token_added", actor=actor, after={"token": row.pk})
    return token


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
