"""What a helpdesk sends: the customer's address, and an agent who need not be a user."""

import pytest

from reconciliation.verify.audit_check import find_tampering
from refunds.domain.errors import InvalidInput, NotAllowed
from refunds.models import AuditEntry, Refund, User
from refunds.queries import approvals, batches
from refunds.services import approving, erasure, requesting
from refunds.users.users import COMMAND_LINE


@pytest.mark.parametrize("had_it_first", [True, False])
def test_a_user_with_the_agents_address_cannot_approve(desk, had_it_first):
    approver = User.objects.filter(pk=desk.cast.approver.pk)
    if had_it_first:
        approver.update(email="kim@shop.example")
    first = desk.request(on_behalf_of="Kim Ito <Kim@Shop.example>")
    approver.update(email="other@shop.example" if had_it_first else "kim@shop.example")
    approving.cancel_refund(refund_id=first.pk, actor=desk.cast.operator, note="Wrong amount")
    refund = requesting.replace_refund(refund_id=first.pk, actor=desk.cast.operator).refund
    assert refund.asked_for == "kim@shop.example"
    with pytest.raises(NotAllowed, match="by you or for you"):
        approving.approve_refund(refund_id=refund.pk, actor=approver.get())
    assert not approvals.awaiting(approver.get())
    assert not batches.approvable_by(approver.get())
    assert list(find_tampering()) == []


@pytest.mark.parametrize("typed", ["ann", "ann@shop", "a@shop.example, b@shop.example"])
def test_a_customer_email_is_one_address(desk, typed):
    with pytest.raises(InvalidInput, match="one address"):
        desk.request(customer_email=typed)


def test_a_customer_email_is_erased(desk):
    refund = desk.request(customer_email="Ann@Shop.example")
    assert refund.customer_email == "ann@shop.example"
    found = erasure.find_customer(text="ann@shop.example", actor=COMMAND_LINE)
    erasure.erase_customer(payment_ids=[each.pk for each in found.payments], actor=COMMAND_LINE)
    assert Refund.objects.get().customer_email == ""
    assert "ann@" not in str(list(AuditEntry.objects.values()))
