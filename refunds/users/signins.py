"""Passwords, the links that set them, and the audit entries of signing in and out."""

import hashlib
import secrets
from collections.abc import Callable
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.urls import reverse

from refunds import clock, configuration
from refunds.domain.errors import NotFound
from refunds.models import PasswordLink, User
from refunds.store.commit import Result, commit
from refunds.store.unit_of_work import UnitOfWork
from refunds.users.users import subject_of

LINK_LASTS = timedelta(days=3)


def password_link(user: User, *, origin: str | None = None) -> str:
    """It works until it expires or its user gets in. `public_url` outranks `origin`.

    Its key is random, and not signed with the desk's secret, which every backup holds.
    """
    key = secrets.token_hex(24)
    PasswordLink.objects.create(digest=_digest(user, key), expires_at=clock.now() + LINK_LASTS)
    path = reverse("set_password", args=[user.pk, key])
    return configuration.current().link(path, origin=origin)


def link_is_valid(user: User, key: str) -> bool:
    link = PasswordLink.objects.filter(digest=_digest(user, key), expires_at__gt=clock.now())
    return user.is_active and not user.is_service and link.exists()


def _digest(user: User, key: str) -> str:
    """Covers the user's present state, so that a new password, a reset or a sign-in ends a link."""
    state = f"{user.pk}:{user.password}:{user.session_epoch}:{user.last_login}"
    return hashlib.sha256(f"{state}:{key}".encode()).hexdigest()


def set_password(*, user: User, password: str, link_key: str | None = None) -> None:
    """The caller has validated the password and, if there is no link, checked the old one."""
    hashed = make_password(password)

    def step(unit: UnitOfWork) -> None:
        locked = unit.lock(User, user.pk)
        if link_key is not None and not link_is_valid(locked, link_key):
            raise NotFound("bad_link", "This link has expired or has been used.")
        locked.password = hashed
        unit.audit(subject_of(user), "password_set", actor=user, after={"by_link": bool(link_key)})

    commit(step)
    user.password = hashed


def record(*, user: User, action: str, actor: object = None, **details: object) -> None:
    audited(user=user, action=action, actor=actor, change=lambda: None, **details)


def audited(
    *,
    user: User,
    action: str,
    change: Callable[[], Result],
    actor: object = None,
    **details: object,
) -> Result:
    """Runs a change that the sign-in library makes, in one commit with its audit entry."""

    def step(unit: UnitOfWork) -> Result:
        unit.lock(User, user.pk)
        result = change()
        unit.audit(subject_of(user), action, actor=actor or user, after=details)
        return result

    return commit(step)


def end_sessions(*, user: User) -> None:
    def step(unit: UnitOfWork) -> int:
        locked = unit.lock(User, user.pk)
        locked.session_epoch += 1
        return locked.session_epoch

    user.session_epoch = commit(step)
