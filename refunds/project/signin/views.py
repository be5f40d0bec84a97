"""allauth's second-factor views, each in one commit with its audit entry, and the password link."""

from typing import Any

from allauth.mfa.recovery_codes.views import GenerateRecoveryCodesView
from allauth.mfa.totp.views import ActivateTOTPView, DeactivateTOTPView
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from refunds.domain.errors import NotFound
from refunds.models import User
from refunds.project.signin.forms import SetPasswordForm
from refunds.project.signin.sessions import needs_second_factor
from refunds.users import signins


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def set_password(request: HttpRequest, user_id: int, key: str) -> HttpResponse:
    user = User.objects.filter(pk=user_id).first()
    if user is None or not signins.link_is_valid(user, key):
        return render(request, "signin/dead_link.html", status=404)
    form = SetPasswordForm(user, request.POST or None)
    if not form.is_valid():
        return render(request, "signin/set_password.html", {"form": form, "person": user})
    try:
        signins.set_password(user=user, password=form.cleaned_data["new_password1"], link_key=key)
    except NotFound:
        return render(request, "signin/dead_link.html", status=404)
    messages.success(request, f"Your password is set. Sign in as {user}.")
    return redirect("account_login")


class _Audited:
    action: str
    request: Any

    def form_valid(self, form: Form) -> HttpResponse:
        return signins.audited(
            user=self.request.user, action=self.action, change=lambda: self.change(form)
        )

    def change(self, form: Form) -> HttpResponse:
        response: HttpResponse = super().form_valid(form)  # type: ignore[misc]
        return response

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context: dict[str, Any] = super().get_context_data(**kwargs)  # type: ignore[misc]
        return context | {"required": needs_second_factor(self.request.user)}


class AddSecondFactor(_Audited, ActivateTOTPView):  # type: ignore[misc]
    action = "second_factor_added"

    def change(self, form: Form) -> HttpResponse:
        """Ends the other sessions: they were opened with a password alone."""
        response = super().change(form)
        signins.end_sessions(user=self.request.user)
        update_session_auth_hash(self.request, self.request.user)
        return response


class RemoveSecondFactor(_Audited, DeactivateTOTPView):  # type: ignore[misc]
    action = "second_factor_removed"


class RenewRecoveryCodes(_Audited, GenerateRecoveryCodesView):  # type: ignore[misc]
    action = "recovery_codes_renewed"
