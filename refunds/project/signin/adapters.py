"""Where allauth asks the desk what to do."""

import base64
import hmac
from datetime import timedelta
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.core.internal import ratelimit
from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse

from refunds import audit, clock
from refunds.models import User
from refunds.project.signin import devices, sessions
from refunds.users import signins, users

_FRESH_SESSION = timedelta(minutes=10)


def record_failure(request: HttpRequest, user: User, *, factor: str, limit_key: str) -> None:
    signins.record(user=user, action="sign_in_failed", actor=audit.DESK, factor=factor)
    if not ratelimit.consume(request, dry_run=True, key=limit_key, **users.LOCKOUT):
        signins.record(user=user, action="locked_out", actor=audit.DESK, factor=factor)


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "The name or the password is wrong.",
        "too_many_login_attempts": "Too many wrong tries. Wait 15 minutes, then try again.",
        "rate_limited": "Too many wrong tries. Wait 15 minutes, then try again.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """One count for every spelling of a name, and one for each known device."""
        name = credentials["username"]
        user = users.find_user(name)
        if user is None:
            return f"nobody:{name.lower()}"
        # A reset starts a new count.
        return devices.known_device(request, user) or f"user:{user.pk}:{user.session_epoch}"

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        if not credentials["username"].isascii():
            return None  # The database would fold it into a name that the lockout does not count.
        user: User | None = super().authenticate(request, **credentials)
        return user

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        if user := users.find_user(credentials["username"]):
            key = self._get_login_attempts_cache_key(request, **credentials)
            record_failure(request, user, factor="password", limit_key=key)

    def login(self, request: HttpRequest, user: User) -> None:
        if not user.is_active or user.is_service:
            raise ImmediateHttpResponse(redirect("account_inactive"))
        steps = get_authentication_records(request, user)
        methods = list(dict.fromkeys(step.get("type", step["method"]) for step in steps))
        log_in = super().login
        signins.audited(
            user=user, action="signed_in", change=lambda: log_in(request, user), methods=methods
        )
        request.session[sessions.SIGNED_IN_AT] = clock.now().timestamp()

    def logout(self, request: HttpRequest) -> None:
        log_out = super().logout
        if isinstance(request.user, User):
            signins.audited(user=request.user, action="signed_out", change=lambda: log_out(request))

    def set_password(self, user: User, password: str) -> None:
        signins.set_password(user=user, password=password)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("mfa_index")

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        """Someone who has only single sign-on has nothing that we could ask for."""
        is_old = sessions.age_of(self.request) > _FRESH_SESSION
        return is_old and bool(self.get_reauthentication_methods(self.request.user))

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kw: Any
    ) -> None:
        if message_template.endswith(("password_changed.txt", "totp_deactivated.txt")):
            super().add_message(request, level, message_template, *args, **kw)


class SecondFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That code is wrong or has been used. Try the next one."
    }

    def encrypt(self, text: str) -> str:
        return cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return cipher().decrypt(encrypted_text).decode()
        except InvalidToken:
            raise ValidationError(
                "Your second factor was stored under a secret that the desk no longer has. "
                "Ask whoever runs the desk to reset it."
            ) from None


def cipher() -> MultiFernet:
    keys = (hmac.digest(key.encode(), b"second factor", "sha256") for key in audit.secrets())
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])
