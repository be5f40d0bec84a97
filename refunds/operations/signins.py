"""Passwords, the links that set them, and the audit of what happens at the door."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from django.contrib.auth.hashers import make_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse

from refunds import clock, configuration
from refunds.domain.errors import NotFound
from refunds.models import User
from refunds.operations.users import subject_of
from refunds.transitions.commit import commit
from refunds.transitions.unit import Unit

Result = TypeVar("Result")


class _LinkKeys(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return f"{user.pk}:{user.password}:{user.session_epoch}:{user.last_login}:{timestamp}"

    def _now(self) -> datetime:
        return clock.now().replace(tzinfo=None)


def password_link(user: User, *, origin: str | None = None) -> str:
    """It works until it expires or its user gets in. `public_url` outranks `origin`."""
    path = reverse("set_password", args=[user.pk, _LinkKeys().make_token(user)])
    return configuration.current().link(path, origin=origin)


def link_is_valid(user: User, key: str) -> bool:
    return user.is_active and not user.is_service and _LinkKeys().check_token(user, key)


def set_password(*, user: User, password: str, link_key: str | None = None) -> None:
    """The caller has validated the password and, if there is no link, checked the old one."""
    hashed = make_password(password)

    def step(unit: Unit) -> None:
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

    def step(unit: Unit) -> Result:
        unit.lock(User, user.pk)
        result = change()
        unit.audit(subject_of(user), action, actor=actor or user, after=details)
        return result

    return commit(step)


def end_sessions(*, user: User) -> None:
    def step(unit: Unit) -> int:
        locked = unit.lock(User, user.pk)
        locked.session_epoch += 1
        return locked.session_epoch

    user.session_epoch = commit(step)
