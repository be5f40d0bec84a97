"""What waits for one approver."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from refunds.domain import rights
from refunds.domain.cases import CaseKind
from refunds.domain.states import State
from refunds.models import Approval, Case, Decision, Refund, User
from refunds.queries.rows import any_of, is_among


def approvers() -> list[User]:
    with_role = User.objects.filter(roles__overlap=list(rights.APPROVE.roles)).order_by("username")
    return [person for person in with_role if rights.APPROVE.allows(person)]


def by_or_for(person: User) -> Q:
    party = Q(requested_by=person) | Q(on_behalf_of=person)
    return party | Q(on_behalf_of_email=person.email.lower()) if person.email else party


def is_own(person: User) -> Exists:
    """For a query of refunds: the SQL form of `decisions.why_not_approver`."""
    family = Refund.objects.filter(folded_reference=OuterRef("folded_reference"))
    return Exists(family.filter(by_or_for(person)))


def _given_by(person: User) -> QuerySet[Approval]:
    return Approval.objects.filter(
        refund=OuterRef("pk"), approver=person, decision=Decision.APPROVED
    )


def unapproved_by(person: User) -> QuerySet[Refund]:
    # The OR also keeps PostgreSQL from a join, which it plans badly while a batch is new.
    return Refund.objects.filter(
        Q(approvals_given=0) | ~Exists(_given_by(person)), state=State.AWAITING_APPROVAL
    )


def awaiting(approver: User) -> QuerySet[Refund]:
    """Oldest first. A batch's refunds are approved with their batch."""
    alone = Refund.objects.filter(state=State.AWAITING_APPROVAL, batch=None).order_by("pk")
    return alone.filter(~is_own(approver)).exclude(any_of(_given_by(approver)))


def held(approver: User) -> QuerySet[Refund]:
    cases = Case.objects.filter(kind=CaseKind.HELD, closed_at=None).values("refund")
    return Refund.objects.filter(~is_own(approver), is_among(cases)).order_by("pk")
