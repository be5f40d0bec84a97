"""Where a month departed from the usual controls, and what it holds of earlier months."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Exists, F, Min, Model, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from reconciliation.close.figures import Listing, Remark
from reconciliation.close.period import Period
from reconciliation.models import Report
from refunds.domain.states import spoken
from refunds.models import (
    Adjustment,
    Approval,
    AuditEntry,
    Case,
    Decision,
    Finding,
    JournalEntry,
    Retraction,
)
from refunds.queries.account_names import names_of

MAX_LISTED = 100
Row = TypeVar("Row", bound=Model)


def listings(account: str, month: Period, *, explaining: Collection[UUID]) -> list[Listing]:
    decisions = Approval.objects.filter(refund__account=account, **month.of("created_at"))
    decisions = decisions.select_related("refund", "approver")
    confirmed = month.of("confirmed_at")
    findings = Finding.objects.filter(refund__account=account, **confirmed)
    findings = findings.select_related("refund", "recorded_by", "confirmed_by")
    retractions = Retraction.objects.filter(finding__refund__account=account, **confirmed)
    retractions = retractions.select_related("finding__refund", "proposed_by", "confirmed_by")
    adjustments = Adjustment.objects.filter(refund__account=account, **confirmed)
    adjustments = adjustments.select_related("refund", "recorded_by", "confirmed_by")
    closed = [_case(case) for case in _closed_by_hand(account, month, explaining)]
    withdrawn = Report.objects.filter(account=account, **month.of("withdrawn_at"))
    system = AuditEntry.objects.filter(subject__contains=":", **month.of("created_at"))
    subjects = [f"account:{name}" for name in names_of(str(account))]
    ended_early = system.filter(subject__in=subjects, action="resumed_early")
    grants = system.filter(action__in=["user_added", "roles_changed"])
    return [
        _listing("Entries that belong to earlier months", _late_entries(account, month), _entry),
        _listing("Findings", findings, _finding),
        _listing("Findings retracted", retractions, _retraction),
        _listing("Adjustments", adjustments, _adjustment),
        Listing(title="Cases closed by hand", count=len(closed), first=closed),
        _listing("Reports withdrawn", withdrawn.select_related("withdrawn_by"), _withdrawal),
        _listing("Holds released", decisions.filter(decision=Decision.RELEASED), _decision),
        _listing("Automatic approvals", decisions.filter(approver=None), _decision),
        _listing("Waits after a restore that were ended early", ended_early, _early_end),
        _listing("Role grants, on any account", grants, _grant),
    ]


def _listing(title: str, rows: QuerySet[Row], remark: Callable[[Row], Remark]) -> Listing:
    first = [remark(row) for row in rows.order_by("pk")[:MAX_LISTED]]
    count = rows.count() if len(first) == MAX_LISTED else len(first)
    return Listing(title=title, count=count, first=first)


def _closed_by_hand(account: str, month: Period, explaining: Collection[UUID]) -> QuerySet[Case]:
    """Most of a month's cases are closed after it has ended, and still change its figures."""
    days = month.first_day, month.last_day
    posted = JournalEntry.objects.filter(account=account, posted_on__range=days)
    is_booked = Exists(posted.filter(provider_refund=OuterRef("provider_refund")))
    is_of_month = Q(is_booked) | Q(**month.of("provider_refund__created_at"))
    cases = Case.objects.filter(
        Q(**month.of("closed_at"))
        | Q(is_of_month, closed_at__gte=month.end)
        | Q(pk__in=explaining),
        account=account,
        closed_by__isnull=False,
    )
    return cases.select_related("closed_by", "seconded_by").order_by("closed_at", "pk")


def _withdrawal(report: Report) -> Remark:
    by = report.withdrawn_by or "the command line"
    text = f"{report.file_name}, by {by}: {report.withdrawal_reason}"
    return Remark(at=report.withdrawn_at or report.created_at, text=text)


def _late_entries(account: str, month: Period) -> QuerySet[JournalEntry]:
    """Evidence that came after its month was closed, and reversals of an earlier month's entry."""
    same = JournalEntry.objects.filter(provider_refund=OuterRef("provider_refund"))
    began_on = same.values("provider_refund").annotate(day=Min("happened_on")).values("day")
    entries = JournalEntry.objects.filter(
        Q(kind="reversal") | Q(happened_on__lt=F("posted_on")),
        account=account,
        posted_on__range=(month.first_day, month.last_day),
    )
    late = entries.annotate(began_on=Coalesce(Subquery(began_on), "happened_on"))
    late = late.filter(began_on__lt=month.first_day)
    return late.select_related("refund", "provider_refund")


def _entry(entry: Any) -> Remark:
    name = entry.refund or entry.provider_refund.provider_id
    text, at = f"{spoken(entry.kind).capitalize()} of {entry.money}: {name}.", entry.created_at
    return Remark(at=at, text=text, refund_id=entry.refund_id, points_back_to=entry.began_on)


def _finding(finding: Finding) -> Remark:
    people = f"found by {finding.recorded_by}, confirmed by {finding.confirmed_by}"
    at = finding.confirmed_at or finding.recorded_at
    return Remark(at=at, text=f"{_claim(finding)}: {people}.", refund_id=finding.refund_id)


def _retraction(retraction: Retraction) -> Remark:
    people = f"{retraction.proposed_by} and {retraction.confirmed_by}"
    text = f"That {_claim(retraction.finding)}: retracted by {people}."
    at = retraction.confirmed_at or retraction.proposed_at
    return Remark(at=at, text=text, refund_id=retraction.finding.refund_id)


def _adjustment(each: Adjustment) -> Remark:
    people = f"{each.recorded_by} and {each.confirmed_by}"
    text = f"{each.refund}: {each.money} {spoken(each.kind)}, by {people}."
    return Remark(at=each.confirmed_at or each.recorded_at, text=text, refund_id=each.refund_id)


def _claim(finding: Finding) -> str:
    refund = finding.refund
    return f"{refund}, try {refund.generation}, {refund.money}, was {spoken(finding.outcome)}"


def _case(case: Case) -> Remark:
    people = " and ".join(str(person) for person in (case.closed_by, case.seconded_by) if person)
    what = f"{spoken(case.kind).capitalize()}, {case.money or 'no amount'}"
    text = f"{what}: closed as {spoken(case.resolution)} by {people}."
    return Remark(at=case.closed_at or case.opened_at, text=text, case_id=case.pk)


def _decision(approval: Approval) -> Remark:
    by = f", by {approval.approver}" if approval.approver else ""
    text = f"{approval.refund}, {approval.refund.money}{by}."
    return Remark(at=approval.created_at, text=text, refund_id=approval.refund_id)


def _early_end(entry: AuditEntry) -> Remark:
    return Remark(at=entry.created_at, text=f"Seconded by {entry.actor}.")


def _grant(entry: AuditEntry) -> Remark:
    roles = ", ".join(entry.after.get("roles", [])) or "no role"
    text = f"{entry.subject.removeprefix('user:')} has {roles}, by {entry.actor}."
    return Remark(at=entry.created_at, text=text)
