"""Single sign-on lets in a user who exists already. It never adds one, or grants a role."""

import hashlib
from functools import partial
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialLogin
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect import views
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from refunds import configuration
from refunds.models import User
from refunds.users import signins

PROVIDER_ID = "oidc"
_FAILED = "Single sign-on did not complete. Try again, or sign in with a password."

# Not through INSTALLED_APPS, which would have every command import it and its HTTP library.
registry.register(OpenIDConnectProvider)


class SsoAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, request: HttpRequest, *args: Any, **kwargs: Any) -> list[SocialApp]:
        oidc = configuration.current().signin.oidc
        if oidc is None:
            return []
        app = SocialApp(
            provider="openid_connect",
            provider_id=PROVIDER_ID,
            name=oidc.name,
            client_id=oidc.client_id,
            secret=oidc.client_secret.get_secret_value(),
            settings={"server_url": oidc.issuer.rstrip("/"), "oauth_pkce_enabled": True},
        )
        return [app]

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> None:
        """A subject names a person at one issuer only, and the config can come to name another."""
        account = sociallogin.account
        issuer = sociallogin.provider.app.settings["server_url"]
        account.uid = hashlib.sha256(f"{issuer} {account.uid}".encode()).hexdigest()

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """The first time, a verified address finds the user. After that, only the subject does."""
        sociallogin.state["process"] = "login"  # Never "connect", which ties it to any session.
        if sociallogin.is_existing:
            return
        oidc = configuration.current().signin.oidc
        trusted = oidc is not None and oidc.trust_email
        known = [
            each.email.lower() for each in sociallogin.email_addresses if each.verified or trusted
        ]
        user = User.objects.filter(email__in=known, is_active=True, is_service=False).first()
        if user is None or SocialAccount.objects.filter(user=user).exists():
            _refuse(request, "No user of the desk matches that login. Ask an admin to add you.")
        sociallogin.user = sociallogin.account.user = user
        signins.audited(user=user, action="sso_linked", change=sociallogin.account.save)

    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return False

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        _refuse(request, _FAILED)


def _refuse(request: HttpRequest, message: str) -> NoReturn:
    messages.error(request, message)
    raise ImmediateHttpResponse(redirect("account_login"))


def _visit(view: Any, request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = view(request, provider_id)
    except (OSError, KeyError, OAuth2Error):  # The issuer is down, or its reply lacks a field.
        _refuse(request, _FAILED)
    return response


start, callback = partial(_visit, views.login), partial(_visit, views.callback)
