"""A case's own page, and what people do with a case."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from refunds.admin import payments
from refunds.admin.site import DeskRequest, back, found, site
from refunds.domain.cases import KINDS, STILL_OWED, ByHand, CaseKind
from refunds.domain.errors import InvalidInput
from refunds.domain.roles import BACK_OFFICE, Role
from refunds.domain.states import spoken
from refunds.models import Case, User
from refunds.queries.timeline import case_timeline
from refunds.services import cases

_OWNERS = [Role.OPERATOR, Role.APPROVER]
WITH_PEOPLE = ("owner", "closed_by", "seconded_by")


@dataclass(frozen=True, slots=True)
class CaseView:
    case: Case
    label: str
    tone: str
    advice: str
    by_hand: ByHand | None


def view_of(case: Case) -> CaseView:
    row = KINDS[case.kind]
    advice = "" if case.kind == CaseKind.UNKNOWN else row.advice
    if case.kind in STILL_OWED and case.refund_id is None:
        advice = "Request a refund of this payment, or close the case if the customer is not owed."
    return CaseView(case, row.label, row.tone, advice, row.by_hand)


def possible_owners() -> QuerySet[User]:
    people = User.objects.filter(is_active=True, is_service=False, roles__overlap=_OWNERS)
    return people.order_by("username")


@site.page("cases/<uuid:case_id>/", name="case", roles=BACK_OFFICE)
def case_page(request: DeskRequest, case_id: UUID) -> HttpResponse:
    related = ("refund", "payment__account", *WITH_PEOPLE)
    case = found(Case.objects.select_related(*related).filter(pk=case_id), "case")
    context = {
        "view": view_of(case),
        "owners": possible_owners(),
        "entries": case_timeline(case),
        "paid": case.payment and payments.view_of(payments.aggregate_from(case.payment)),
    }
    return render(request, "desk/case.html", context)


@site.action("cases/<uuid:case_id>/assign/", name="case_assign", roles=[Role.OPERATOR])
def assign(request: DeskRequest, case_id: UUID) -> HttpResponse:
    """With no owner named, to the person who asks."""
    name = request.POST.get("owner", request.user.username)
    owner = next((person for person in possible_owners() if person.username == name), None)
    if name and owner is None:
        raise InvalidInput("invalid", "An owner must be an operator or approver.")
    cases.assign_case(case_id=case_id, actor=request.user, owner=owner)
    return back(request, f"Assigned to {owner or 'nobody'}.")


@site.action("cases/<uuid:case_id>/note/", name="case_note", roles=[Role.OPERATOR])
def note(request: DeskRequest, case_id: UUID) -> HttpResponse:
    cases.add_note(case_id=case_id, actor=request.user, text=request.POST.get("note", ""))
    return back(request, "Your note is in the timeline.")


@site.action("cases/<uuid:case_id>/close/", name="case_close", roles=_OWNERS)
def close(request: DeskRequest, case_id: UUID) -> HttpResponse:
    case = cases.close_case(
        case_id=case_id,
        actor=request.user,
        resolution=request.POST.get("resolution", ""),
        note=request.POST.get("note", ""),
        seen=request.POST.get("seen"),
        needs_note=True,
    )
    if case.is_open:
        return back(request, "A second person must agree before the case closes.")
    if request.user.pk not in (case.closed_by_id, case.seconded_by_id):
        kept = " Your note is in the timeline." if request.POST.get("note", "").strip() else ""
        return back(request, cases.how_it_stands(case) + kept, tone="warn")
    return back(request, f"The case is closed as {spoken(case.resolution)}.")


@site.action("cases/<uuid:case_id>/keep-open/", name="case_keep_open", roles=_OWNERS)
def keep_open(request: DeskRequest, case_id: UUID) -> HttpResponse:
    cases.withdraw_closing(case_id=case_id, actor=request.user, seen=request.POST.get("seen"))
    return back(request, "The case stays open.")
