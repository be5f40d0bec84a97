import pytest

from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.models import Case
from refunds.services.cases import add_note, assign_case, close_case, withdraw_closing
from refunds.services.lookups import look_up, look_up_payment
from refunds.services.requesting import replace_refund
from tests.support.books import movements


def journal():
    return list(movements().order_by("pk").values_list("kind", "amount_minor"))


def test_an_unknown_case_is_never_closed_by_hand(desk):
    desk.sent(fault="lost_reply")
    with pytest.raises(Conflict, match="never by hand"):
        close_case(case_id=Case.objects.get().pk, actor=desk.cast.operator)


def test_paid_another_way_takes_two_people_and_blocks_a_replacement(desk):
    refund = desk.sent("300.00")
    case_id = Case.objects.get().pk
    with pytest.raises(InvalidInput, match="paid_another_way or not_owed"):
        close_case(case_id=case_id, actor=desk.cast.operator)
    for _ in range(2):
        close_case(case_id=case_id, actor=desk.cast.operator, resolution="paid_another_way")
    assert desk.open_cases() == ["failed"]
    with pytest.raises(Conflict, match="proposal to close"):
        replace_refund(refund_id=refund.pk, actor=desk.cast.operator)

    close_case(case_id=case_id, actor=desk.cast.approver)
    look_up(refund_id=refund.pk, actor=desk.cast.operator)

    assert desk.open_cases() == []
    with pytest.raises(Conflict, match="closed as paid another way"):
        replace_refund(refund_id=refund.pk, actor=desk.cast.operator)


def test_a_withdrawn_proposal_cannot_be_seconded(desk):
    desk.sent("300.00")
    case_id = Case.objects.get().pk
    close_case(case_id=case_id, actor=desk.cast.operator, resolution="not_owed")
    withdraw_closing(case_id=case_id, actor=desk.cast.approver)

    with pytest.raises(NotAllowed):
        close_case(case_id=case_id, actor=desk.cast.approver, resolution="not_owed")


def test_an_outside_refund_is_booked_before_its_case_closes_and_reversed_if_it_fails(desk):
    payment = desk.payment()
    made = desk.provider.add_outside_refund(payment, 20_00)
    look_up_payment(account="stripe", payment_id=payment, options={})
    assert journal() == [("refund", 20_00)]

    close_case(case_id=Case.objects.get(kind="outside_refund").pk, actor=desk.cast.operator)
    assert journal() == [("refund", 20_00)]

    desk.provider.fail(made.id)
    look_up_payment(account="stripe", payment_id=payment, options={})
    assert journal() == [("refund", 20_00), ("reversal", 20_00)]


def test_a_case_takes_an_owner_and_notes(desk):
    desk.sent(fault="lost_reply")
    case = Case.objects.get()
    assign_case(case_id=case.pk, actor=desk.cast.operator, owner=desk.cast.second_operator)
    add_note(case_id=case.pk, actor=desk.cast.operator, text="Asked their support.")

    case.refresh_from_db()
    assert (case.owner, case.notes.get().text) == (
        desk.cast.second_operator,
        "Asked their support.",
    )
    with pytest.raises(NotAllowed):
        add_note(case_id=case.pk, actor=desk.cast.auditor, text="Auditors only read.")
