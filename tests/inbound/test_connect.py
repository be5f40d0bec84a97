"""Stripe Connect, from the request to the provider's books."""

from urllib.parse import parse_qs

import pytest

from refunds.domain.errors import Conflict
from refunds.services import approving, requesting
from tests.support.inbound import deliver


def test_a_payment_that_needs_a_choice_is_held_until_a_replacement_makes_it(desk):
    payment = desk.payment(destination="acct_1", application_fee_minor=5_00)
    refund = desk.sent(payment=payment)
    assert "reverse_transfer" in refund.hold and "refund_application_fee" in refund.hold
    with pytest.raises(Conflict):
        approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver)

    approving.cancel_refund(refund_id=refund.pk, actor=desk.cast.requester)
    choice = {"reverse_transfer": True, "refund_application_fee": False}
    chosen = requesting.replace_refund(
        refund_id=refund.pk, actor=desk.cast.requester, provider_options=choice
    ).refund
    desk.work()
    assert desk.at_provider(refund) == []
    desk.approve(chosen)
    desk.work()

    (request,) = desk.provider.requests("send")
    sent = parse_qs(request.body.decode())
    assert (sent["reverse_transfer"], sent["refund_application_fee"]) == (["true"], ["false"])
    assert [made.marker for made in desk.at_provider(refund)] == [chosen.key]
    assert (desk.state(chosen), desk.open_cases()) == ("succeeded", [])


def test_the_same_reference_with_another_choice_is_refused(desk):
    fields = {"payment": desk.payment(destination="acct_1"), "reference": "order-1"}
    desk.request(provider_options={"reverse_transfer": True}, **fields)

    with pytest.raises(Conflict):
        desk.request(provider_options={"reverse_transfer": False}, **fields)


def test_a_direct_charge_is_refunded_replayed_and_heard_of_on_its_own_account(desk):
    options = {"connected_account": "acct_1"}
    payment = desk.payment(**options)
    refund = desk.sent(payment=payment, provider_options=options, fault="lost_request")
    desk.work(seconds=6)
    (made,) = desk.at_provider(refund)
    desk.provider.fail(made.id)
    deliver(desk)

    sends = desk.provider.requests("send")
    assert [request.headers["stripe-account"] for request in sends] == ["acct_1", "acct_1"]
    assert (desk.state(refund), desk.open_cases()) == ("failed", ["late_failure"])
