"""The answer to a form whose CSRF token is refused."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views import csrf

from refunds.admin import unsent_forms
from refunds.admin.shortcuts import origin_of


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in, in any tab, outdates every open form. One from another site is never kept."""
    ours = {f"{request.scheme}://{request.get_host()}", *settings.CSRF_TRUSTED_ORIGINS}
    match = request.resolver_match
    if match and match.namespace == "admin" and request.headers.get("Origin") in ours:
        return unsent_forms.keep(request, origin=origin_of(request))
    return csrf.csrf_failure(request, reason)
