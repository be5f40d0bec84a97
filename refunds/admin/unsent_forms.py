"""A form that arrives after its session has ended is kept, and offered again after the sign-in."""

import re
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from refunds.domain import rights
from refunds.models import Refund, User

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_KEY = "unsent_form"
_MOST_CHARACTERS = 100_000  # Anybody can post, and this is stored.
_FOR_PEOPLE = ("reference", "payment", "amount", "currency", "reason", "evidence", "note")


def keep(request: HttpRequest, *, origin: str) -> HttpResponse:
    """Nothing is done with it until somebody who is signed in has seen it and said yes."""
    match = request.resolver_match
    posted = dict(request.POST.lists()) | {"origin": [origin], "csrfmiddlewaretoken": []}
    fields = [(name, value) for name, values in posted.items() for value in values]
    if len(str(fields)) > _MOST_CHARACTERS:
        return redirect_to_login("/")
    request.session[_KEY] = {
        "address": request.get_full_path(),
        "what": request.POST.get("action") or (match and match.url_name),
        "account": match and match.kwargs.get("name"),
        "origin": origin,
        "fields": fields,
        "had_files": bool(request.FILES),
    }
    page = reverse("unsent_form")
    return redirect(page) if request.user.is_authenticated else redirect_to_login(page)


def forget(request: HttpRequest) -> None:
    if request.session.get(_KEY, {}).get("address") == request.get_full_path():
        del request.session[_KEY]


def offer(request: HttpRequest) -> HttpResponse:
    form: dict[str, Any] | None = request.session.get(_KEY)
    may_read = isinstance(request.user, User) and rights.READ_REFUNDS.allows(request.user)
    if form is None or not may_read:
        return redirect("/")
    typed = [(name, value) for name, value in form["fields"] if value and name in _FOR_PEOPLE]
    about = [form["address"], *(value for name, value in form["fields"] if name == "row")]
    refunds = Refund.objects.filter(pk__in=_ID.findall(" ".join(about))).order_by("pk")
    return render(request, "desk/unsent_form.html", form | {"typed": typed, "refunds": refunds})
