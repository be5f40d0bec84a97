"""What a helpdesk sends: the customer's address, and an agent who need not be a user."""

import pytest

from reconciliation.verify.audit_check import find_tampering
from refunds.domain.errors import InvalidInput, NotAllowed
from refunds.models import AuditEntry, ProviderRefund, Refund, User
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


def test_every_state_has_a_message_for_the_customer(desk, api):
    paid, unknown, rejected = desk.sent(), desk.sent(fault="lost_reply"), desk.request()
    ProviderRefund.objects.filter(refund=paid).update(trace_number="74240015")
    approving.reject_refund(refund_id=rejected.pk, actor=desk.cast.approver, note="A fraudster")
    cancelled, replaced = desk.request(), desk.request()
    for each in (cancelled, replaced):
        approving.cancel_refund(refund_id=each.pk, actor=desk.cast.operator, note="Wrong amount")
    waiting = requesting.replace_refund(refund_id=replaced.pk, actor=desk.cast.operator).refund
    expected = {
        paid: "find it by the number 74240015",
        unknown: "being confirmed",
        rejected: "Your refund request was not approved.",
        cancelled: "was cancelled",
        replaced: "reviewing",
        waiting: "reviewing",
        desk.approved(): "will be sent soon",
    }
    shown = {each["id"]: each for each in api.get("refunds/").json()["results"]}
    for refund, words in expected.items():
        assert words in shown[str(refund.pk)]["customer_message"]
        assert shown[str(refund.pk)]["trace_number"] == ("74240015" if refund == paid else None)


@pytest.mark.parametrize(
    ("provider_name", "code", "options", "sent"),
    [
        ("stripe", "duplicate_charge", {}, "duplicate"),
        ("stripe", "fraud", {}, None),
        ("stripe", "return", {"reason": "fraudulent"}, "fraudulent"),
        ("adyen", "cancellation", {}, "CUSTOMER REQUEST"),
    ],
)
def test_the_provider_gets_the_reason(make_desk, provider_name, code, options, sent):
    desk = make_desk(provider_name)
    desk.sent(reason_code=code, provider_options=options)
    (made,) = desk.provider.all_refunds()
    details = made.details.get("options", made.details)
    assert details.get("reason", details.get("merchantRefundReason")) == sent
