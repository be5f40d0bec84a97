import io

import pytest
from django.core.management import CommandError
from django.db import connection

from reconciliation.invariants import find_breaches
from refunds.domain.errors import Conflict, NotAllowed
from refunds.models import BatchUpload, Refund
from refunds.operations import erasure, lookups
from refunds.operations.batches import uploads
from refunds.queries.refunds import search
from tests.people.helpers import run
from tests.support.signin import enrol


def tables_holding(word):
    """Every row of every table, with bytes as the hex that PostgreSQL prints."""
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT each_row::text FROM "{table}" each_row')
            dump = str(cursor.fetchall()).lower()
            if word.lower() in dump or word.encode().hex() in dump:
                found.add(table)
    return found


def upload(desk, reference, amount="5.00"):
    lines = (
        "reference,account,payment,amount,currency,reason,customer\n"
        f"{reference},{desk.account},{desk.payment()},{amount},USD,Returned,Zoë Quillfeather\n"
    )
    file = io.BytesIO(lines.encode())
    return uploads.upload_file(file=file, name="returns.csv", actor=desk.cast.requester)


def test_no_trace_is_left_and_the_chain_holds(each_desk):
    desk = each_desk
    payment = desk.payment(customer="Quillfeather")
    details = {"customer": "Zoë Quillfeather", "metadata": {"to": ["zoe@Quillfeather.example"]}}
    refund = desk.sent(payment=payment, fault="lost_reply", **details)
    desk.work(minutes=1)
    uploads.confirm_upload(upload_id=upload(desk, "stored"), actor=desk.cast.requester)
    upload(desk, "unconfirmed"), upload(desk, "refused", amount="Quillfeather")
    other = desk.sent(customer="Ann Other")
    assert {"refunds_refund", "refunds_batchupload"} <= tables_holding("Quillfeather")

    run("erase_customer", "ZOË  quillfeather", "--commit")
    if desk.account != "adyen":
        lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
    desk.work(hours=1)

    assert not tables_holding("Quillfeather")
    assert list(search("ann other")) == [other]
    assert not list(find_breaches())


def test_whole_address_is_matched_in_the_customer_or_the_metadata(desk):
    hers = [
        desk.request(customer="Ann <Ann@shop.example>"),
        desk.request(metadata={"a": {"b": "ann@shop.example"}}),
    ]
    for address in ("mary.ann@shop.example", "joann@shop.example", "ann@shop.example.org"):
        desk.request(customer=address)

    found = erasure.find_customer(text="ann@shop.example", actor=desk.cast.admin)

    assert {each.pk for each in found} == {each.payment_id for each in hers}


def test_command_previews_first_and_says_when_nobody_matches(desk):
    refund = desk.request(customer="Ann Lee")
    assert refund.reference in "".join(run("erase_customer", "ann lee"))
    assert Refund.objects.get().customer == "Ann Lee"
    with pytest.raises(CommandError, match="No payment or refund"):
        run("erase_customer", "Bob", "--commit")


def test_admin_erases_the_ticked_payments_alone(desk, client):
    ann, _ = desk.request(customer="Ann Lee"), desk.request(customer="Mary Ann Lee")
    enrol(desk.cast.admin)
    client.force_login(desk.cast.admin)
    assert len(client.post("/people/erase/", {"customer": "Ann Lee"}).context["payments"]) == 2

    client.post("/people/erase/confirm/", {"payment": ann.payment_id})

    assert [each.customer for each in Refund.objects.order_by("pk")] == ["", "Mary Ann Lee"]
    with pytest.raises(NotAllowed):
        erasure.erase_customer(payment_ids=[ann.payment_id], actor=desk.cast.operator)


def test_erasing_waits_for_a_file_that_is_becoming_a_batch(desk):
    refund = desk.request(customer="Zoë Quillfeather")
    upload(desk, "storing")
    BatchUpload.objects.update(state="storing")
    with pytest.raises(Conflict):
        erasure.erase_customer(payment_ids=[refund.payment_id], actor=desk.cast.admin)
