"""A case's own page, and what people do with a case."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from refunds.admin import balance, payments, tasks
from refunds.admin.actions import Action, for_each
from refunds.admin.shortcuts import DeskRequest, back
from refunds.domain import rights
from refunds.domain.cases import KINDS, ByHand, CaseKind
from refunds.domain.errors import InvalidInput
from refunds.domain.next_steps import QUEUE_GROUPS
from refunds.domain.outside import is_outside
from refunds.domain.queue_groups import QueueGroup, Step
from refunds.domain.states import spoken
from refunds.models import Case, User
from refunds.queries.rows import get_or_refuse
from refunds.queries.timeline import case_timeline
from refunds.services import cases, outside
from refunds.store.payment_aggregate import payment_of

WITH_PEOPLE = ("owner", "closed_by", "seconded_by")


@dataclass(frozen=True, slots=True)
class CaseView:
    case: Case
    label: str
    tone: str
    wording: QueueGroup | None  # Whose advice the page shows.
    by_hand: ByHand | None


def view_of(case: Case) -> CaseView:
    row, step = KINDS[case.kind], case.recorded_step if case.is_open else case.kind
    if step == Step.AWAIT_REPAIR:
        return CaseView(case, "May still be paid", "warn", QUEUE_GROUPS[step], by_hand=None)
    wording = None if step == CaseKind.UNKNOWN else QUEUE_GROUPS[step]
    return CaseView(case, row.label, row.tone, wording, row.by_hand)


def possible_owners() -> QuerySet[User]:
    owners = list(rights.OWN_CASE.roles)
    people = User.objects.filter(is_active=True, is_service=False, roles__overlap=owners)
    return people.order_by("username")


def case_page(request: DeskRequest, case_id: UUID) -> HttpResponse:
    related = ("refund", "payment__account", *WITH_PEOPLE)
    case = get_or_refuse(Case.objects.select_related(*related), pk=case_id)
    refund = case.refund
    figures = balance.view_of(payment_of(refund), refund, request.user) if refund else None
    context: dict[str, object] = {
        "view": view_of(case),
        "balance": figures,
        "owners": possible_owners(),
        "entries": case_timeline(case),
        "paid": case.payment and payments.view_of(payments.aggregate_from(case.payment)),
    }
    if (row := case.provider_refund) and is_outside(row):
        context |= {"outside": row, "why_no_lookup": outside.why_no_lookup(row)}
    return render(request, "desk/case.html", context)


def assign(request: DeskRequest, case_id: UUID) -> tuple[str, str]:
    """With no owner named, to the person who asks."""
    name = request.POST.get("owner", request.user.username)
    owner = next((person for person in possible_owners() if person.username == name), None)
    if name and owner is None:
        raise InvalidInput("invalid", "An owner must be an operator or approver.")
    cases.assign_case(case_id=case_id, actor=request.user, owner=owner)
    return f"Assigned to {owner or 'nobody'}.", "good"


def note(request: DeskRequest, case_id: UUID) -> HttpResponse:
    cases.add_note(case_id=case_id, actor=request.user, text=request.POST.get("note", ""))
    return back(request, "Your note is in the timeline.")


def close(request: DeskRequest, case_id: UUID) -> tuple[str, str]:
    case = cases.close_case(
        case_id=case_id,
        actor=request.user,
        resolution=request.POST.get("resolution", ""),
        note=request.POST.get("note", ""),
        seen=request.POST.get(f"seen-{case_id}", request.POST.get("seen")),
        needs_note=True,
    )
    if case.is_open:
        return "A second person must agree before the case closes.", "good"
    if request.user.pk not in (case.closed_by_id, case.seconded_by_id):
        kept = " Your note is in the timeline." if request.POST.get("note", "").strip() else ""
        return cases.how_it_stands(case) + kept, "warn"
    return f"The case is closed as {spoken(case.resolution)}.", "good"


def keep_open(request: DeskRequest, case_id: UUID) -> HttpResponse:
    cases.withdraw_closing(case_id=case_id, actor=request.user, seen=request.POST.get("seen"))
    return back(request, "The case stays open.")


ACTIONS = (
    Action("look_up_outside", "Look up", rights.LOOK_UP, tasks.start_for_cases),
    Action("assign", "Assign to me", rights.ASSIGN_CASE, for_each(assign)),
    Action(
        "close",
        "Close as reviewed",
        rights.CLOSE_CASE,
        for_each(close),
        "You state that you have checked each one. A closed case cannot be opened again.",
        needs_note=True,
    ),
)
