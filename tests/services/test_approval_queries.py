"""The lists of what a person can approve repeat the domain's rules in SQL. The two must agree."""

from itertools import product

from refunds.admin.payments import aggregate_from
from refunds.domain import decisions, rights
from refunds.domain.rights import Role
from refunds.models import Refund, User
from refunds.queries import approvals, batches, restores
from refunds.services.approving import adds_approval, cancel_refund
from refunds.services.requesting import replace_refund
from tests.batches.files import imported, rows_for


def may_approve(refund, person):
    is_own = decisions.why_not_approver(aggregate_from(refund.payment), refund, person)
    return adds_approval(refund, person) and not is_own


def test_the_lists_show_what_the_domain_lets_each_person_approve(desk):
    desk.configure(approval={"tiers": [{"currency": "USD", "approvers": 2}]})
    people = [User.objects.create(username=name, roles=list(Role)) for name in ("a", "b", "c")]
    a, b, c = people
    desk.request(actor=a)
    desk.request(actor=a, on_behalf_of="b")
    desk.approve(desk.request(actor=b), c)
    desk.approve(desk.approve(desk.request(actor=c), a), b)
    old = cancel_refund(refund_id=desk.request(actor=a).pk, actor=a)
    replace_refund(refund_id=old.pk, actor=b)
    imported(desk, rows_for(desk, 2), actor=a)
    desk.approve(Refund.objects.exclude(batch=None).first(), b)

    for person in people:
        listed = [*approvals.awaiting(person), *batches.approvable_by(person).exclude(batch=None)]
        assert listed
        assert set(listed) == {r for r in Refund.objects.all() if may_approve(r, person)}


def test_the_list_of_approvers_is_those_with_the_right(db):
    for role, is_service, is_active in product(Role, (True, False), (True, False)):
        name = f"{role}-{is_service}-{is_active}"
        User.objects.create(username=name, roles=[role], is_service=is_service, is_active=is_active)

    allowed = {user for user in User.objects.all() if rights.APPROVE.allows(user)}
    assert allowed
    assert set(restores.approvers()) == allowed
