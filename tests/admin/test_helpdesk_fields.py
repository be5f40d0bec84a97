"""The reason code, the customer's email and whom a request is for, from a form and from a file."""

import io

from refunds.models import Refund
from refunds.services.batches.importing import import_file

STORED = [("goodwill", "ann@shop.example", "kim@help.example")]


def stored():
    return list(Refund.objects.values_list("reason_code", "customer_email", "on_behalf_of_email"))


def test_through_the_form(desk, as_):
    payment = desk.payment()
    as_("requester").post(
        "request",
        reference="sorry-1",
        account=desk.account,
        payment=payment,
        amount="10.00",
        currency="USD",
        reason="Late",
        reason_code="goodwill",
        customer_email="Ann@Shop.example",
        on_behalf_of="Kim@Help.example",
        shown_payment=f"{desk.account} {payment}",
        shown_money="$10.00",
    )
    assert stored() == STORED


def test_through_a_file(desk):
    text = (
        "Reference,Account,Payment,Amount,Currency,Reason,Reason code,Customer email,On behalf of\n"
        f"sorry-1,{desk.account},{desk.payment()},10.00,USD,Late,"
        "Goodwill,Ann@Shop.example ,Kim@Help.example"
    )
    import_file(file=io.BytesIO(text.encode()), name="a.csv", actor=desk.cast.requester)
    assert stored() == STORED
