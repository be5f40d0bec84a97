from typing import Any

from allauth.account import forms as account
from allauth.core import context
from allauth.mfa.base import forms as mfa
from allauth.mfa.models import Authenticator
from django.contrib.auth import forms as auth
from django.db import transaction
from django.forms import Field

from refunds.project.signin.adapters import cipher, record_failure
from refunds.users.users import code_lockout_key


def _reword(new: Field, again: Field) -> None:
    new.label, again.label = "New password", "The same again"
    new.help_text, again.help_text = "At least 12 characters. A few unrelated words work well.", ""


class SetPasswordForm(auth.SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _reword(self.fields["new_password1"], self.fields["new_password2"])


class ChangePasswordForm(account.ChangePasswordForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["oldpassword"].label = "Current password"
        _reword(self.fields["password1"], self.fields["password2"])


class SignInForm(account.LoginForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["login"].label = "User name"
        self.fields["login"].widget.attrs |= {"autofocus": True, "autocapitalize": "none"}


class CodeForm(mfa.AuthenticateForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["code"].widget.attrs |= {"autofocus": True, "inputmode": "numeric"}

    def _emit_authentication_failed(self, authenticator: Authenticator) -> None:
        key = code_lockout_key(self.user)
        record_failure(context.request, self.user, factor="code", limit_key=key)

    @transaction.atomic
    def save(self) -> None:
        """Moves the user's secrets to the desk's newest key, so that a leaked one opens none."""
        super().save()
        for each in Authenticator.objects.filter(user=self.user).select_for_update():
            for name in each.data.keys() & {"secret", "seed"}:
                each.data[name] = cipher().rotate(each.data[name]).decode()
            each.save(update_fields=["data"])


class ConfirmCodeForm(mfa.ReauthenticateForm):  # type: ignore[misc]
    _emit_authentication_failed = CodeForm._emit_authentication_failed
