import pytest
from django.db import DatabaseError, transaction

from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.domain.money import Money
from refunds.models import Attempt, AuditEntry, JournalEntry, Observation, Payment, Refund
from refunds.services.approving import cancel_refund
from refunds.services.requesting import replace_refund, request_refund
from tests.support.search import search


def test_a_reference_in_another_spelling_is_the_same_request(desk):
    first = desk.request(reference="Café-1")
    again = desk.intent(reference=" CAFE\u0301-1 ", payment=first.payment_reference)

    result = request_refund(intent=again, actor=desk.cast.shop)

    assert (result.is_new, result.refund.pk) == (False, first.pk)


@pytest.mark.parametrize(
    "change", [{"amount": "99.00"}, {"currency": "EUR"}, {"payment": "pi_2"}, {"account": "b"}]
)
def test_a_reference_cannot_be_used_for_something_else(desk, change):
    desk.add_account("b", desk.simulator.provider("stripe", account="b"))
    first = desk.request(reference="r")

    with pytest.raises(Conflict, match="is taken by"):
        desk.request(**{"reference": "r", "payment": first.payment_reference, **change})
    assert (Refund.objects.count(), Payment.objects.count()) == (1, 1)


@pytest.mark.parametrize(
    "fields", [{"account": "nowhere"}, {"on_behalf_of": "nobody"}, {"payment": "../v1/charges"}]
)
def test_a_bad_request_names_its_field_and_stores_nothing(desk, fields):
    with pytest.raises(InvalidInput) as refusal:
        desk.request(**fields)
    assert [refusal.value.field] == list(fields)
    assert not Payment.objects.exists()


def test_only_a_requester_requests(desk):
    with pytest.raises(NotAllowed):
        desk.request(actor=desk.cast.admin)


def test_a_replacement_has_a_new_key_and_needs_new_approval(desk):
    failed = desk.sent("300.00")
    corrected = {"refund_id": failed.pk, "money": Money(200_00, "USD"), "actor": desk.cast.operator}
    new = replace_refund(**corrected).refund
    desk.work()

    assert (desk.state(new), new.key) == ("awaiting_approval", f"{failed.stem}-2")
    assert desk.open_cases() == ["failed"]
    desk.approve(new)
    assert desk.open_cases() == []
    assert replace_refund(**corrected).refund.pk == new.pk
    repeated = desk.request("300.00", reference=failed.reference, payment=failed.payment_reference)
    assert repeated.pk == new.pk


def test_cancelling_the_replacement_leaves_the_customer_owed(desk):
    failed = desk.sent("300.00")
    new = replace_refund(refund_id=failed.pk, actor=desk.cast.operator).refund
    cancel_refund(refund_id=new.pk, actor=desk.cast.operator)

    assert desk.open_cases(new) == ["failed"]


@pytest.mark.parametrize("fault", [None, "lost_reply", "stay_pending"])
def test_a_refund_that_may_have_moved_money_cannot_be_replaced(desk, fault):
    with pytest.raises(Conflict, match="cannot be replaced"):
        replace_refund(refund_id=desk.sent(fault=fault).pk, actor=desk.cast.operator)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (Refund, {"amount_minor": 1}),
        (Refund, {"payment_reference": "pi_other"}),
        (Attempt, {"body": ""}),
        (Observation, {"summary": ""}),
        (JournalEntry, {"amount_minor": 1}),
        (AuditEntry, {"actor": "someone else"}),
    ],
)
def test_the_database_itself_refuses_to_rewrite_history(desk, model, change):
    desk.sent()
    rows = model.objects.all()
    for rewrite in (lambda: rows.update(**change), lambda: rows._raw_delete(rows.db)):
        with pytest.raises(DatabaseError, match="pgtrigger"), transaction.atomic():
            rewrite()


def test_one_search_finds_a_refund_by_any_of_its_names(desk):
    payment = desk.payment(customer="pat@buyer.example")
    refund = desk.sent(reference="web-1042-r1", order="A77", customer="Zoë Roe", payment=payment)
    desk.sent(reference="web-1043-r1")

    names = ["WEB-1042", "1042", "a77", "zoë", "pat@buyer.example", payment]
    for text in [*names, refund.provider_refund_id, desk.provider.other_id(payment)]:
        assert list(search(text)) == [refund], text
    assert not search("%").exists()


def test_a_payment_takes_a_limited_number_of_requests(desk, monkeypatch):
    monkeypatch.setattr("refunds.services.requesting.MAX_REFUNDS_OF_A_PAYMENT", 6)
    payment = desk.payment()
    refunds = [desk.request("1.00", payment=payment) for _ in range(6)]
    assert len(refunds[-1].concerns) == 3

    with pytest.raises(Conflict, match="6 requests already"):
        desk.request("1.00", payment=payment)
    assert desk.request("1.00", payment=payment, reference=refunds[0].reference) == refunds[0]
