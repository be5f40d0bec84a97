import io

import pytest
from django.core.management import CommandError
from django.db import connection

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import Conflict, NotAllowed
from refunds.models import BatchUpload, Refund
from refunds.services import approving, cases, erasure, lookups
from refunds.services.batches import uploads
from tests.admin.scenes import case_of, finding_on
from tests.people.helpers import run
from tests.support.search import search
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
    similar = [desk.request(customer=c) for c in ("mary.ann@shop.example", "ann@shop.example.org")]
    desk.request(customer="joann@shop.example")

    found = erasure.find_customer(text="ann@shop.example", actor=desk.cast.admin)

    assert {each.pk for each in found.payments} == {each.payment_id for each in hers}
    assert {each.pk for each in found.possible} >= {each.payment_id for each in similar}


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
    assert (
        len(client.post("/people/erase/", {"customer": "Ann Lee"}).context["found"].payments) == 2
    )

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


def test_name_is_erased_however_it_was_written(desk):
    for details in (
        {"customer": "Zellweger, Annika"},
        {"customer": "Ánnika M. ZELLWÉGER"},
        {"metadata": {"first": "Annika", "last": "Zellweger"}},
        {"metadata": {"ship": {"to": ["Flat 2\nAnnika\nZellweger"]}}},
        {"customer": "Annika", "metadata": {"zellweger@shop.example": True}},
    ):
        desk.request(**details)
    namesake = desk.request(customer="Annika Meier")

    run("erase_customer", "Annika Zellweger", "--commit")

    assert list(Refund.objects.exclude(customer="", metadata={})) == [namesake]
    assert not tables_holding("Zellweger")


def test_other_payments_of_the_same_provider_customer_are_erased(desk):
    desk.sent(payment=desk.payment(customer="cus_hers"), customer="Annika Zellweger")
    desk.sent(payment=desk.payment(customer="cus_hers"), metadata={"phone": "555-0199-77"})
    desk.request(customer="cus_hers")
    desk.sent(payment=desk.payment(customer="cus_other"))

    run("erase_customer", "Annika Zellweger", "--commit")

    assert not tables_holding("cus_hers") | tables_holding("555-0199-77")
    assert tables_holding("cus_other")


def test_all_that_search_finds_is_offered_and_a_doubtful_match_waits_to_be_chosen(desk):
    doubtful = desk.request(order="annika-zellweger-7", customer="A. Z.")
    namesake = desk.request(customer="Annika Zellweger Jr")
    erase = ("erase_customer", "Annika Zellweger", "--commit", "--keep", namesake.payment_reference)

    assert doubtful.payment_reference in "".join(run(*erase))
    assert not Refund.objects.filter(customer="")
    with pytest.raises(CommandError, match="not among"):
        run(*erase, "--also", "pi_mistyped")
    run(*erase, "--also", doubtful.payment_reference)
    assert list(Refund.objects.filter(customer="")) == [doubtful]


def test_free_text_that_stays_is_listed_before_and_after(desk, client):
    operator = desk.cast.operator
    hers = desk.sent(fault="lost_request", customer="Annika Zellweger", reason="Annika's lamp")
    cases.add_note(case_id=case_of(hers).pk, actor=operator, text="Rang Ms Zellweger")
    finding_on(desk, hers, evidence="Zellweger, Annika wrote", attachments=[("mail.txt", b"x")])
    other = desk.request(reason="Another Annika's chair")
    approving.cancel_refund(refund_id=other.pk, actor=operator, note="Was for Annika Zellweger")
    whole = {"Zellweger, Annika wrote", "Was for Annika Zellweger"}

    found = erasure.find_customer(text="Annika Zellweger", actor=desk.cast.admin)
    partly = {"Annika's lamp", "Rang Ms Zellweger", "mail.txt"}
    assert sorted(each.text for each in found.kept) == sorted(whole | partly)

    run("erase_customer", "Annika Zellweger", "--commit")
    enrol(desk.cast.admin)
    client.force_login(desk.cast.admin)
    page = client.post("/people/erase/", {"customer": "Annika Zellweger"}).text
    printed = "".join(run("erase_customer", "Annika Zellweger"))
    assert all(text in page and text in printed for text in whole)


def test_name_that_is_only_in_a_waiting_file_can_be_erased(desk, client):
    upload(desk, "unconfirmed")
    run("erase_customer", "Zoë Quillfeather", "--commit")
    assert not tables_holding("Quillfeather")

    upload(desk, "again")
    enrol(desk.cast.admin)
    client.force_login(desk.cast.admin)
    assert "Discard the files" in client.post("/people/erase/", {"customer": "Zoë"}).text
    client.post("/people/erase/confirm/", {"uploads_alone": ""})
    assert not tables_holding("Quillfeather")


def test_request_on_a_strangers_payment_keeps_its_warning_and_spares_the_stranger(desk):
    wrong = desk.request(payment=desk.payment(customer="Tom Okafor"), customer="Annika Zellweger")
    desk.sent(payment=desk.payment(customer="Tom Okafor"))

    run("erase_customer", "Annika Zellweger", "--commit")
    lookups.look_up(refund_id=wrong.pk, actor=desk.cast.operator)

    wrong.refresh_from_db()
    assert list(wrong.concerns) == ["other_customer:"]
    assert not tables_holding("Zellweger")
    assert tables_holding("Okafor")
