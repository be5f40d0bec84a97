"""Users and their roles.

An admin who could sign in as an approver would be both pairs of eyes. So a way into an existing
person's account comes from the command line alone, and an admin who has seen a user's link or
token cannot also give that user power.
"""

import re
from collections.abc import Callable, Collection
from typing import Final, Literal

from allauth.core.internal import ratelimit
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from refunds.domain import rights
from refunds.domain.errors import Conflict, InvalidInput, NotAllowed, NotFound
from refunds.domain.rights import Role
from refunds.models import User
from refunds.store.commit import Result, commit
from refunds.store.unit_of_work import UnitOfWork

COMMAND_LINE: Final = "(command line)"
Manager = User | Literal["(command line)"]
POWERFUL_ROLES = (Role.APPROVER, Role.OPERATOR, Role.ADMIN)
LOCKOUT = {"app": "allauth.account", "action": "login_failed"}  # allauth's name for the limit.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9@.+_-]{0,149}")  # ASCII, so that no two look alike.
_MAX_EMAIL_LENGTH = 254


def add_user(
    *, name: str, roles: Collection[str], is_service: bool = False, email: str = "", actor: Manager
) -> User:
    require_manager(actor)
    name, granted = name.strip(), _clean_roles(roles)
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            "bad_name",
            "A name is 1 to 150 unaccented letters, digits and @ . + - _, with no spaces, and "
            "begins with a letter or digit.",
            field="name",
        )
    shown_to = [actor.username] if isinstance(actor, User) and not is_service else []

    def step(unit: UnitOfWork) -> User:
        if taken := find_user(name):
            raise Conflict("name_taken", f"There is already a user {taken}.", field="name")
        user = User(username=name, roles=granted, is_service=is_service, shown_to=shown_to)
        require_may_empower(actor, user, granted)
        user.email, user.date_joined = _clean_email(email, user), unit.now
        user.set_unusable_password()
        user.save()
        after = {"roles": granted, "service": is_service}
        unit.audit(subject_of(user), "user_added", actor=actor, after=after)
        return user

    return commit(step)


def set_roles(*, name: str, roles: Collection[str], actor: Manager) -> User:
    require_manager(actor)
    granted = _clean_roles(roles)

    def step(unit: UnitOfWork, user: User) -> User:
        _require_another(actor, user, "You cannot change your own roles.")
        require_may_empower(actor, user, set(granted) - set(user.roles))
        if set(granted) != set(user.roles):
            before, after = {"roles": user.roles}, {"roles": granted}
            unit.audit(subject_of(user), "roles_changed", actor=actor, before=before, after=after)
            user.roles = granted
        return user

    return commit_on_user(name, step)


def disable_user(*, name: str, actor: Manager) -> User:
    """Sessions, links and tokens end for good: enabling the user brings none back."""
    require_manager(actor)

    def step(unit: UnitOfWork, user: User) -> User:
        _require_another(actor, user, "You cannot disable yourself.")
        if user.is_active:
            user.is_active = False
            user.session_epoch += 1
            revoked = user.tokens.filter(revoked_at=None).update(revoked_at=unit.now)
            unit.audit(subject_of(user), "user_disabled", actor=actor, after={"tokens": revoked})
        return user

    return commit_on_user(name, step)


def enable_user(*, name: str, actor: Manager) -> User:
    require_manager(actor)

    def step(unit: UnitOfWork, user: User) -> User:
        if not user.is_active:
            require_may_empower(actor, user, user.roles)
            user.is_active = True
            unit.audit(subject_of(user), "user_enabled", actor=actor)
        return user

    return commit_on_user(name, step)


def reset_user(*, name: str, second_factor: bool = False, email: str | None = None) -> User:
    """For the command line alone. Ends the password, every session and the tie to an SSO login.

    Tokens end with the second factor: they need none, and a lost device may hold one.
    """

    def step(unit: UnitOfWork, user: User) -> User:
        require_active(user)
        if user.is_service:
            raise Conflict("service_user", f"{user} is a service user, and does not sign in.")
        user.password = make_password(None)
        user.session_epoch += 1
        SocialAccount.objects.filter(user=user).delete()
        revoked = 0
        if second_factor:
            Authenticator.objects.filter(user=user).delete()
            revoked = user.tokens.filter(revoked_at=None).update(revoked_at=unit.now)
        ratelimit.clear(None, per="key", key=code_lockout_key(user), **LOCKOUT)
        if email is not None:
            user.email = _clean_email(email, user)
        after = {"second_factor": second_factor, "email": email is not None, "tokens": revoked}
        unit.audit(subject_of(user), "sign_in_reset", actor=COMMAND_LINE, after=after)
        return user

    return commit_on_user(name, step)


def find_user(name: str) -> User | None:
    name = name.strip()
    return User.objects.filter(username__iexact=name).first() if _NAME.fullmatch(name) else None


def get_user(name: str) -> User:
    user = find_user(name)
    if user is None:
        raise NotFound("not_found", f"There is no user {name[:70]!r}.")
    return user


def commit_on_user(name: str, step: Callable[[UnitOfWork, User], Result]) -> Result:
    return commit(lambda unit: step(unit, unit.lock(User, get_user(name).pk)))


def subject_of(user: User) -> str:
    return f"user:{user.username}"


def code_lockout_key(user: User) -> str:
    """What allauth counts wrong codes under."""
    return f"mfa-auth-user-{user.pk}"


def require_manager(actor: Manager) -> None:
    if actor != COMMAND_LINE:
        rights.MANAGE_USERS.require(actor)


def require_active(user: User) -> None:
    if not user.is_active:
        raise Conflict("user_disabled", f"{user} is disabled.")


def roles_beyond(admin: User) -> list[Role]:
    """Those that a user must not get from an admin who could act as that user."""
    is_checker = admin.has_role(Role.APPROVER, Role.OPERATOR)
    return [Role.REQUESTER, *POWERFUL_ROLES] if is_checker else list(POWERFUL_ROLES)


def require_may_empower(actor: Manager, user: User, roles: Collection[str]) -> None:
    if not isinstance(actor, User) or actor.username not in user.shown_to:
        return
    if refused := [role for role in roles_beyond(actor) if role in roles]:
        raise NotAllowed(
            "needs_second_admin",
            f"The role {refused[0]} cannot come from an admin who sees {user}'s link or token. "
            "Ask another admin, or use the command line.",
            field="roles",
        )


def _require_another(actor: Manager, user: User, refusal: str) -> None:
    if actor == user:
        raise NotAllowed("own_user", f"{refusal} Ask another admin.")


def _clean_roles(roles: Collection[str]) -> list[str]:
    asked = {role.strip().lower() for role in roles}
    if unknown := asked - set(Role):
        message = f"There is no role {min(unknown)[:70]!r}. The roles are {', '.join(Role)}."
        raise InvalidInput("bad_role", message, field="roles")
    return [role.value for role in Role if role in asked]


def _clean_email(email: str, user: User) -> str:
    email = email.strip().lower()
    if not email:
        return ""
    try:
        validate_email(email if len(email) <= _MAX_EMAIL_LENGTH else "")
    except ValidationError:
        raise InvalidInput("bad_email", "That is not an email address.", field="email") from None
    if other := User.objects.filter(email__iexact=email).exclude(username=user.username).first():
        raise Conflict("email_taken", f"{other} already has that email address.", field="email")
    return email
