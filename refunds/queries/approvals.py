"""What waits for one approver."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from refunds.domain.cases import CaseKind
from refunds.domain.states import State
from refunds.models import Approval, Case, Decision, Refund, User


def awaiting(approver: User) -> QuerySet[Refund]:
    """Oldest first. A batch's refunds are approved with their batch."""
    own = Approval.objects.filter(
        refund=OuterRef("pk"), approver=approver, decision=Decision.APPROVED
    )
    return _of_others(approver).filter(~Exists(own), state=State.AWAITING_APPROVAL, batch=None)


def held(approver: User) -> QuerySet[Refund]:
    cases = Case.objects.filter(kind=CaseKind.HELD, closed_at=None)
    return _of_others(approver).filter(pk__in=cases.values("refund"))


def _of_others(person: User) -> QuerySet[Refund]:
    party = Refund.objects.filter(
        Q(requested_by=person) | Q(on_behalf_of=person),
        folded_reference=OuterRef("folded_reference"),
    )
    return Refund.objects.filter(~Exists(party)).order_by("pk")
