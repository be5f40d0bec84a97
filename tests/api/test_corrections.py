from uuid import UUID

import pytest

from refunds.services import approving
from tests.support.providers import ADAPTERS


@pytest.mark.parametrize("provider_name", ADAPTERS)
def test_a_replacement_takes_another_payment_only_after_definite_refusals(api, desk):
    desk.provider.inject("refuse", status=400)
    refused, payment = desk.sent(), desk.payment()
    path = f"refunds/{refused.pk}/replace/"

    first, again = (api.post("operator", path, payment=payment) for _ in range(2))
    other = api.post("operator", path, payment=desk.payment())

    assert (first.status_code, again.status_code, other.status_code) == (201, 200, 409)
    approving.approve_refund(refund_id=UUID(first.json()["id"]), actor=desk.cast.approver)
    desk.work()
    assert [each.payment_id for each in desk.provider.all_refunds()] == [payment]


def test_a_refund_that_was_made_and_failed_gives_409(api, desk):
    returned = desk.sent(fault="fail_at_once")

    reply = api.post("operator", f"refunds/{returned.pk}/replace/", payment=desk.payment())

    assert (reply.status_code, reply.json()["error"]["code"]) == (409, "not_correctable")
