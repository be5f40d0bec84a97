"""The customer that a request names, beside the one that the provider shows."""

import pytest
from django.urls import reverse

from refunds.models import Payment
from refunds.services import erasure, lookups
from tests.support.search import search

BOB = {"customer": "cus_1", "customer_name": "Bob Stone", "customer_email": "bob@shop.example"}


def checked(desk, named, **payer):
    refund = desk.request(payment=desk.payment(**payer), customer=named)
    desk.work()
    refund.refresh_from_db()
    return refund


@pytest.mark.parametrize("provider_name", ["stripe", "paypal"])
def test_a_name_or_address_on_a_strangers_payment_is_a_concern(make_desk, provider_name):
    desk = make_desk(provider_name)
    names = ("Ann Lee", "ann@shop.example", "Stone, Bob", "BOB@shop.example", "cus_1")
    raised = ["other_customer:" in checked(desk, name, **BOB).concerns for name in names]
    assert raised == [True, True, False, False, False]


@pytest.mark.parametrize(("payer", "is_said"), [({"customer": "cus_1"}, True), (BOB, False)])
def test_the_approver_is_told_when_no_name_was_compared(desk, client, payer, is_said):
    refund = checked(desk, "Bob Stone", **payer)
    client.force_login(desk.cast.approver)
    for url in (reverse("admin:approvals"), reverse("admin:refund", args=[refund.pk])):
        assert ("not compared with the payer" in client.get(url).text) is is_said


def test_the_payer_is_found_and_erased_for_good(desk):
    refund = checked(desk, "", **BOB)
    assert list(search("stone")) == [refund]
    for text in ("Bob Stone", "bob@shop.example"):
        (payment,) = erasure.find_customer(text=text, actor=desk.cast.admin).payments
    erasure.erase_customer(payment_ids=[payment.pk], actor=desk.cast.admin)
    lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)

    assert Payment.objects.get().payer == ""
    assert not search("stone")
