"""Each account's state on the queue, and the buttons that pause and resume it."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef
from django.http import HttpResponse

from refunds.admin.site import DeskRequest, back, site
from refunds.domain.evidence import AccountFault
from refunds.domain.roles import Role
from refunds.models import Account
from refunds.queries.restores import awaiting_release
from refunds.services import accounts

_TROUBLE: dict[str, str] = {
    AccountFault.CREDENTIALS: "Credentials refused",
    AccountFault.BALANCE: "Balance too low",
    AccountFault.OUTAGE: "Not answering",
}


@dataclass(frozen=True, slots=True)
class AccountLine:
    account: Account
    status: str
    tone: str
    why_wait: str | None


def account_lines() -> list[AccountLine]:
    unreleased = Exists(awaiting_release().filter(account=OuterRef("pk")))
    known = Account.objects.select_related("early_resume_by").order_by("name")
    known = known.annotate(has_unreleased=unreleased)
    return [AccountLine(a, *_status(a), accounts.why_not_resumable(a)) for a in known]


def _status(account: Account) -> tuple[str, str]:
    if not account.is_configured:
        return "No longer set up", "plain"
    if account.merchant_problem:
        return "Stopped", "bad"
    if account.paused:
        return "Paused", "bad"
    if account.trouble:
        return _TROUBLE[account.trouble], "bad"
    return ("Watching", "plain") if account.mode == "watch" else ("Sending", "good")


@site.action("accounts/<slug:name>/pause/", name="pause", roles=[Role.OPERATOR])
def pause(request: DeskRequest, name: str) -> HttpResponse:
    accounts.pause_account(name=name, actor=request.user, reason=request.POST.get("reason", ""))
    return back(request, f"{name} is paused. Its refunds wait until you resume it.")


@site.action("accounts/<slug:name>/resume/", name="resume", roles=[Role.OPERATOR])
def resume(request: DeskRequest, name: str) -> HttpResponse:
    accounts.resume_account(name=name, actor=request.user)
    return back(request, f"{name} is resumed.")


@site.action(
    "accounts/<slug:name>/end-wait/", name="end_wait", roles=[Role.OPERATOR, Role.APPROVER]
)
def end_wait(request: DeskRequest, name: str) -> HttpResponse:
    if accounts.end_restore_wait(name=name, actor=request.user).paused:
        return back(request, "A second person must agree before the wait ends.")
    return back(request, f"{name} is resumed.")
