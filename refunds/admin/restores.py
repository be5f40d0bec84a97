"""The one page for after a restore: who may approve, what needs a release, and resuming."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import URLPattern

from refunds.admin.accounts import account_statuses
from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.shortcuts import DeskRequest, back, ids_from
from refunds.admin.site import site
from refunds.domain import rights
from refunds.domain.errors import DeskError, InvalidInput
from refunds.domain.money import Money
from refunds.models import LostReference, Refund, User
from refunds.queries import restores as queries
from refunds.queries.approvals import is_own
from refunds.services import approving, restores

PAGE_SIZE = 200
MOST_AT_ONCE = 2000  # So that one press stays well inside a web request's time.


def restore(request: DeskRequest) -> HttpResponse:
    """It never refreshes itself: nothing may slip in between a look and a press."""
    refunds = queries.awaiting_release().annotate(
        had_moved_on=queries.had_moved_on(), is_own=is_own(request.user)
    )
    listed = refunds.select_related("payment", "requested_by").order_by("-had_moved_on", "pk")
    releases = queries.releases_by_person()
    context = {
        "accounts": [each for each in account_statuses() if each.account.restored_at],
        "approvers": [(each, releases.get(each.pk, 0)) for each in queries.approvers()],
        "page": Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page")),
        "together": _summary(_releasable_together(request.user)),
    }
    return render(request, "desk/restore.html", context)


def _releasable_together(approver: User) -> QuerySet[Refund]:
    """One that the replaced database had otherwise must be ticked by itself."""
    return queries.awaiting_release().filter(~queries.had_moved_on(), ~is_own(approver))


def _summary(refunds: QuerySet[Refund]) -> dict[str, Any] | None:
    ids = list(refunds.order_by("pk").values_list("pk", flat=True)[: MOST_AT_ONCE + 1])
    if not ids:
        return None
    last = ids[:MOST_AT_ONCE][-1]
    sums = refunds.filter(pk__lte=last).values_list("currency").order_by("currency")
    rows = list(sums.annotate(Sum("amount_minor"), Count("pk")))
    return {
        "last": last,
        "count": sum(count for _, _, count in rows),
        "totals": [Money(int(minor), currency) for currency, minor, _ in rows],
        "has_more": len(ids) > MOST_AT_ONCE,
    }


def release_ticked(request: DeskRequest) -> HttpResponse:
    return _release(request, ids_from(request.POST.getlist("refund"), limit=PAGE_SIZE))


def release_all(request: DeskRequest) -> HttpResponse:
    """Only as many as the page counted, and none that was requested after it."""
    if not request.POST.get("checked"):
        raise InvalidInput("required", "First tick the box to say that you have checked them.")
    (last,) = ids_from([request.POST.get("last", "")], limit=1)
    covered = _releasable_together(request.user).filter(pk__lte=last).order_by("pk")
    ids = list(covered.values_list("pk", flat=True)[:MOST_AT_ONCE])
    if str(len(ids)) != request.POST.get("count"):
        raise InvalidInput("stale", "The list has changed, and nothing was released. Look again.")
    return _release(request, ids)


def _release(request: DeskRequest, ids: Sequence[UUID]) -> HttpResponse:
    note = request.POST.get("note", "")
    released = restores.release_references(refund_ids=ids, actor=request.user, note=note)
    results = {refund.pk: refund.hold and f"Still on hold. {refund.hold}" for refund in released}
    notable = [pk for pk in ids if results.get(pk) != ""][:PAGE_SIZE]
    for pk, name in Refund.objects.filter(pk__in=notable).values_list("pk", "reference"):
        messages.warning(request, f"{name}: {results.get(pk, 'Passed over.')}")
    report = f"Released: {len(released):,}."
    if held := sum(bool(refund.hold) for refund in released):
        report += f" Of these, on hold for another reason: {held:,}. They are under Approvals."
    if passed := len(ids) - len(released):
        report += f" Passed over, as your own or no longer waiting: {passed:,}."
    return back(request, report, tone="warn" if held or passed else "good")


def cancel_ticked(request: DeskRequest) -> HttpResponse:
    ids = ids_from(request.POST.getlist("refund"), limit=PAGE_SIZE)
    names = dict(Refund.objects.filter(pk__in=ids).values_list("pk", "reference"))
    note, cancelled = request.POST.get("note", ""), 0
    for pk in ids:
        try:
            approving.cancel_refund(refund_id=pk, actor=request.user, note=note)
            cancelled += 1
        except DeskError as error:
            step = " Leave it unreleased, and see its page." if error.code == "wrong_state" else ""
            messages.error(request, f"{names.get(pk, pk)} was not cancelled. {error.message}{step}")
    return back(request, f"Cancelled: {cancelled:,}." if cancelled else "")


@admin.register(LostReference, site=site)
class RestoreAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles

    def get_urls(self) -> list[URLPattern]:
        releasers, cancellers = rights.RELEASE.roles, rights.CANCEL_AFTER_RESTORE.roles
        return [
            self.page("restore/", restore, "restore"),
            self.button("restore/release/", release_ticked, "restore_release", releasers),
            self.button("restore/release-all/", release_all, "restore_release_all", releasers),
            self.button("restore/cancel/", cancel_ticked, "restore_cancel", cancellers),
        ]
