"""Each account's state on the queue, and the buttons that pause and resume it."""

from dataclasses import dataclass

from django.contrib import admin
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.urls import URLPattern

from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.site import DeskRequest, back, service_view, site
from refunds.domain import rights
from refunds.domain.evidence import AccountFault
from refunds.models import Account
from refunds.queries.restores import awaiting_release
from refunds.services import accounts

_FAULT_LABELS: dict[str, str] = {
    AccountFault.CREDENTIALS: "Credentials refused",
    AccountFault.BALANCE: "Balance too low",
    AccountFault.RESTRICTED: "Restricted by the provider",
    AccountFault.OUTAGE: "Not answering",
}


@dataclass(frozen=True, slots=True)
class AccountStatus:
    account: Account
    status: str
    tone: str
    why_wait: str | None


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


def end_wait(request: DeskRequest, name: str) -> HttpResponse:
    if accounts.end_restore_wait(name=name, actor=request.user).paused:
        return back(request, "A second person must agree before the wait ends.")
    return back(request, f"{name} is resumed.")


@admin.register(Account, site=site)
class AccountAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        one = "accounts/<slug:name>/"
        resume = service_view(accounts.resume_account, "{name} is resumed.")
        return [
            self.button(f"{one}pause/", pause, "pause", rights.PAUSE.roles),
            self.button(f"{one}resume/", resume, "resume", rights.RESUME.roles),
            self.button(f"{one}end-wait/", end_wait, "end_wait", rights.END_RESTORE_WAIT.roles),
        ]
