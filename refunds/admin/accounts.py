"""Each account's state on the queue, and the buttons that pause and resume it."""

from dataclasses import dataclass
from functools import cached_property

from django.contrib import admin
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import URLPattern

from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.shortcuts import DeskRequest, ask_first, back
from refunds.admin.site import site
from refunds.domain import rights
from refunds.domain.evidence import AccountFault
from refunds.models import Account
from refunds.queries.restores import awaiting_release
from refunds.queries.stopped_accounts import Backlog, backlog_of
from refunds.services import accounts

_FAULT_LABELS: dict[str, str] = {
    AccountFault.CREDENTIALS: "Credentials refused",
    AccountFault.BALANCE: "Balance too low",
    AccountFault.RESTRICTED: "Restricted by the provider",
    AccountFault.OUTAGE: "Not answering",
}


@dataclass(frozen=True)
class AccountStatus:
    account: Account
    status: str
    tone: str
    why_wait: str | None

    @cached_property
    def backlog(self) -> Backlog:
        return backlog_of(self.account.name)

    @property
    def resume_question(self) -> str:
        return resume_question(self.account.name, self.backlog)


def account_statuses() -> list[AccountStatus]:
    unreleased = Exists(awaiting_release().filter(account=OuterRef("pk")))
    known = Account.objects.select_related("early_resume_by").order_by("name")
    known = known.annotate(has_unreleased=unreleased)
    return [AccountStatus(a, *_status(a), accounts.why_not_resumable(a)) for a in known]


def _status(account: Account) -> tuple[str, str]:
    if not account.is_configured:
        return "No longer set up", "plain"
    if account.merchant_problem:
        return "Stopped", "bad"
    if account.paused:
        return "Paused", "bad"
    if account.trouble:
        return _FAULT_LABELS[account.trouble], "bad"
    return ("Watching", "plain") if account.mode == "watch" else ("Sending", "good")


def pause(request: DeskRequest, name: str) -> HttpResponse:
    accounts.pause_account(name=name, actor=request.user, reason=request.POST.get("reason", ""))
    return back(request, f"{name} is paused. Its refunds wait until you resume it.")


def resume_question(name: str, backlog: Backlog) -> str:
    count, twice = backlog.count, backlog.duplicates
    question = f"No approved refund waits on {name}. New ones will be sent as they are approved."
    if count:
        question = (
            f"{count:,} approved refund{pluralize(count)} on {name}, "
            f"{' and '.join(map(str, backlog.totals))} in all, will be sent, and the money moves."
        )
    if twice:
        return (
            f"This account has {twice} open case{pluralize(twice)} of “Refunded twice”. "
            f"If the cause is not fixed, more customers may be paid twice. {question}"
        )
    return question


def resume(request: DeskRequest, name: str) -> HttpResponse:
    """Asks again if the page did not warn of every open duplicate."""
    backlog = backlog_of(name)
    was_warned = request.POST.get("duplicates") == str(backlog.duplicates)
    if backlog.duplicates and not was_warned:
        request.POST = data = request.POST.copy()  # type: ignore[assignment]
        data["duplicates"] = str(backlog.duplicates)
        return ask_first(request, resume_question(name, backlog))
    return _resumed(request, accounts.resume_account(name=name, actor=request.user))


def _resumed(request: DeskRequest, account: Account) -> HttpResponse:
    if account.merchant_problem:
        return back(request, f"{account.name} is still stopped. {account.merchant_problem}", "bad")
    if account.trouble:
        message = (
            f"{account.name} is not paused, but has yet to work again. {account.trouble_detail} "
            "The desk tries again now, and sends what waits once the provider takes it."
        )
        return back(request, message, "warn")
    return back(request, f"{account.name} is resumed.")


def end_wait(request: DeskRequest, name: str) -> HttpResponse:
    account = accounts.end_restore_wait(name=name, actor=request.user)
    if account.paused:
        return back(request, "A second person must agree before the wait ends.")
    return _resumed(request, account)


@admin.register(Account, site=site)
class AccountAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        one = "accounts/<slug:name>/"
        return [
            self.button(f"{one}pause/", pause, "pause", rights.PAUSE.roles),
            self.button(f"{one}resume/", resume, "resume", rights.RESUME.roles),
            self.button(f"{one}end-wait/", end_wait, "end_wait", rights.END_RESTORE_WAIT.roles),
        ]
