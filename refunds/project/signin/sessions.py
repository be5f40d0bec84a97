"""What a signed-in session must satisfy on every page."""

from collections.abc import Callable
from datetime import timedelta

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from refunds import clock, configuration
from refunds.models import User
from refunds.project.signin import devices
from refunds.users.users import POWERFUL_ROLES

SIGNED_IN_AT = "signed_in_at"
_OPEN_BEFORE_ENROLMENT = (
    "/signin/",
    "/signout/",
    "/account/second-factor/add/",
    "/account/confirm/",
)
View = Callable[[HttpRequest], HttpResponse]


def age_of(request: HttpRequest) -> timedelta:
    now = clock.now().timestamp()
    return timedelta(seconds=now - request.session.get(SIGNED_IN_AT, now))


def needs_second_factor(user: User) -> bool:
    required = settings.SECOND_FACTOR_REQUIRED and not settings.DEMO
    return required and user.has_role(*POWERFUL_ROLES)


def has_second_factor(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists())


def guard(get_response: View) -> View:
    """Asked on each request, since a role can be granted in the middle of a session."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = guarded(request)
        if isinstance(request.user, User) and SIGNED_IN_AT in request.session:
            devices.remember(request, response, request.user)
        return response

    def guarded(request: HttpRequest) -> HttpResponse:
        user = request.user
        if not isinstance(user, User):
            return get_response(request)
        longest = timedelta(hours=configuration.current().signin.session_hours)
        if user.is_service or age_of(request) > longest:
            auth.logout(request)
        elif (
            needs_second_factor(user)
            and not request.path.startswith(_OPEN_BEFORE_ENROLMENT)
            and not has_second_factor(user)
        ):
            return redirect("mfa_activate_totp")
        return get_response(request)

    return middleware
