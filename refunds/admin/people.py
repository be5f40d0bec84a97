"""The admin of users, with their roles and service tokens."""

from typing import Any
from uuid import UUID

from allauth.mfa.models import Authenticator
from django import forms
from django.contrib import admin
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern
from django.utils.html import format_html

from refunds.admin.base import MenuItem, NumberedChangeList, ReadOnlyAdmin
from refunds.admin.columns import cell, column, link
from refunds.admin.erasure import erase_customer, find_customer
from refunds.admin.shortcuts import DeskRequest, back, errors_shown_on
from refunds.admin.site import site
from refunds.admin.tags import when
from refunds.domain import rights
from refunds.domain.rights import Role
from refunds.models import AuditEntry, User
from refunds.queries.rows import get_or_refuse
from refunds.users import signins, tokens, users

HISTORY_LENGTH = 30
ROLES = {
    Role.REQUESTER: "asks for refunds",
    Role.APPROVER: "approves other people's requests",
    Role.OPERATOR: "works the review queue",
    Role.AUDITOR: "reads, and changes nothing",
    Role.ADMIN: "manages users",
    Role.MONITOR: "reads /metrics with a token, and nothing else",
}


class NewUserForm(forms.Form):
    name = forms.CharField(label="User name", help_text="No spaces. It cannot be changed later.")
    email = forms.CharField(required=False, help_text="Single sign-on finds a person by it.")
    roles = forms.MultipleChoiceField(choices=[(role, role) for role in Role], required=False)
    is_service = forms.BooleanField(
        label="This is a program, which uses the API and never signs in", required=False
    )


def _users(**annotations: Q) -> QuerySet[Any]:
    apps = Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP)
    live = Count("tokens", filter=Q(tokens__revoked_at=None))
    return User.objects.annotate(has_second_factor=Exists(apps), token_count=live, **annotations)


def add(request: DeskRequest) -> HttpResponse:
    form = NewUserForm(request.POST or None)
    if form.is_valid():
        with errors_shown_on(form):
            added = users.add_user(**form.cleaned_data, actor=request.user)
            if added.is_service:
                return redirect("admin:person", added.pk)
            origin = request.build_absolute_uri("/").rstrip("/")
            secret = signins.password_link(added, origin=origin)
            return render(request, "desk/people/once.html", {"person": added, "secret": secret})
    context = {"form": form, "roles": ROLES, "held": form["roles"].value() or ()}
    return render(request, "desk/people/new.html", context)


def person(request: DeskRequest, user_id: int) -> HttpResponse:
    user = get_or_refuse(_users(), pk=user_id)
    history = AuditEntry.objects.filter(subject=users.subject_of(user)).order_by("-number")
    context = {
        "person": user,
        "roles": ROLES,
        "held": user.roles,
        "is_powerful": user.has_role(*users.POWERFUL_ROLES),
        "tokens": user.tokens.filter(revoked_at=None).order_by("pk"),
        "why_no_token": tokens.why_no_token(user, request.user),
        "history": history[:HISTORY_LENGTH],
    }
    return render(request, "desk/people/person.html", context)


def _name(user_id: int) -> str:
    return get_or_refuse(User, pk=user_id).username


def set_roles(request: DeskRequest, user_id: int) -> HttpResponse:
    users.set_roles(name=_name(user_id), roles=request.POST.getlist("roles"), actor=request.user)
    return back(request, "The roles are saved.")


def disable(request: DeskRequest, user_id: int) -> HttpResponse:
    users.disable_user(name=_name(user_id), actor=request.user)
    return back(request, "Disabled. Their sessions and tokens have ended.")


def enable(request: DeskRequest, user_id: int) -> HttpResponse:
    users.enable_user(name=_name(user_id), actor=request.user)
    return back(request, "Enabled.")


def add_token(request: DeskRequest, user_id: int) -> HttpResponse:
    user = get_or_refuse(User, pk=user_id)
    seen = request.POST.get("made_before", "")[:9]
    token = tokens.issue_service_token(
        name=user.username, actor=request.user, made_before=int(seen) if seen.isdecimal() else None
    )
    return render(request, "desk/people/once.html", {"person": user, "secret": token})


def revoke_token(request: DeskRequest, user_id: int, token_id: UUID) -> HttpResponse:
    tokens.revoke_tokens(name=_name(user_id), token_id=token_id, actor=request.user)
    return back(request, "The token is revoked.")


def _user_link(row: Any) -> str:
    you = " (you)" if row.is_you else ""
    return format_html('{}<span class="muted">{}</span>', link(row.username, "person", row.pk), you)


@admin.register(User, site=site)
class UserAdmin(ReadOnlyAdmin):
    roles = rights.MANAGE_USERS.roles
    menu = (MenuItem("people", "People", "group", 90),)
    changelist = NumberedChangeList
    change_list_template = "desk/people/list.html"
    ordering = ("-is_active", "is_service", Lower("username"))
    list_per_page = 500
    list_display = (
        column("User", _user_link),
        column("Status", cell("desk/people/status.html", "person")),
        column("Roles", lambda row: ", ".join(row.roles).capitalize() or "No role", "wide"),
        column("Last sign-in", lambda row: when(row.last_login), "labelled"),
        column("Tokens", lambda row: row.token_count or "", "num labelled"),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return _users(is_you=Q(pk=request.user.pk))

    def get_urls(self) -> list[URLPattern]:
        one, erasers = "people/<int:user_id>/", rights.ERASE_CUSTOMER.roles
        return [
            self.page("people/", self.changelist_view, "people"),
            self.form_page("people/new/", add, "person_add"),
            self.page(one, person, "person"),
            self.button(f"{one}roles/", set_roles, "person_roles"),
            self.button(f"{one}disable/", disable, "person_disable"),
            self.button(f"{one}enable/", enable, "person_enable"),
            self.button(f"{one}tokens/", add_token, "token_add"),
            self.button(f"{one}tokens/<uuid:token_id>/", revoke_token, "token_revoke"),
            self.form_page("people/erase/", find_customer, "erasure", erasers),
            self.button("people/erase/confirm/", erase_customer, "erase", erasers),
        ]
