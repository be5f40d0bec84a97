"""Once people have said no, nothing on that payment is paid until an approver has read why."""

import pytest

from refunds import clients
from refunds.domain.money import Money
from refunds.models import Case
from refunds.services import lookups
from refunds.services.approving import approve_refund, cancel_refund, reject_refund
from refunds.services.batches.deciding import reject_batch
from refunds.services.cases import close_case, withdraw_closing
from refunds.services.requesting import replace_refund
from tests.batches.files import imported, rows_for

TIERS = [
    {"currency": "USD", "up_to": "50.00", "approvers": 0, "daily_total": "5000.00"},
    {"currency": "USD", "up_to": "150.00", "approvers": 1},
    {"currency": "USD", "approvers": 2},
]
with_and_without_lookup = pytest.mark.parametrize("provider_name", ["stripe", "adyen"])


@pytest.fixture(autouse=True)
def tiers(desk):
    desk.configure(approval={"tiers": TIERS})


def paid(desk):
    desk.work()
    return [made.amount_minor for made in desk.provider.all_refunds() if not made.outside]


def rejected(desk, amount="55.00", **fields):
    refund = desk.request(amount, **fields)
    return reject_refund(refund_id=refund.pk, actor=desk.cast.approver, note="Suspected fraud")


def replaced(desk, refund, amount=None):
    money = Money.parse(amount, "USD") if amount else None
    return replace_refund(refund_id=refund.pk, actor=desk.cast.requester, money=money).refund


def warnings(refund):
    refund.refresh_from_db()
    return " ".join(refund.concerns.values())


@with_and_without_lookup
@pytest.mark.parametrize("under", ["a replacement", "a new reference"])
def test_a_rejection_ends_automatic_approval_on_its_payment(desk, under):
    first = rejected(desk)
    if under == "a replacement":
        second = replaced(desk, first, "50.00")
    else:
        second = desk.request("50.00", payment=first.payment_reference)

    assert paid(desk) == []
    assert f"approver rejected {first.reference} ($55.00): “Suspected fraud”" in warnings(second)
    desk.approve(second, desk.cast.second_approver)
    assert paid(desk) == [50_00]


@pytest.mark.parametrize("comes_first", ["the rejection", "the other request"])
def test_a_rejection_before_any_read_reaches_the_payments_other_id(desk, comes_first):
    payment = desk.payment()
    charge = clients.adapter_for("stripe").read_payment(payment, options={}, known_refund_ids=[])
    if comes_first == "the rejection":
        rejected(desk, payment=charge.aliases[0])
        second = desk.request("50.00", payment=payment)
    else:
        second = desk.request("60.00", payment=payment)
        desk.work()
        rejected(desk, payment=charge.aliases[0])
        approve_refund(refund_id=second.pk, actor=desk.cast.second_approver, seen=[])

    assert paid(desk) == []
    assert "Suspected fraud" in warnings(second)


def test_a_rejection_under_the_other_id_holds_a_refund_approved_before_any_read(desk):
    payment = desk.payment()
    rejected(desk, payment=desk.provider.other_id(payment))
    second = desk.request("60.00", payment=payment)
    approve_refund(refund_id=second.pk, actor=desk.cast.second_approver, seen=[])

    assert paid(desk) == []
    assert "Suspected fraud" in warnings(second)


def test_a_rejection_that_was_not_on_the_screen_holds_the_refund(desk):
    second = desk.request("60.00")
    rejected(desk, "60.00", payment=second.payment_reference)
    held = approve_refund(refund_id=second.pk, actor=desk.cast.second_approver, seen=[])

    assert paid(desk) == []
    assert "Suspected fraud" in held.hold


def test_a_rejection_holds_what_was_approved_and_is_still_unsent(desk):
    first = desk.approved("60.00")
    rejected(desk, payment=first.payment_reference)
    assert paid(desk) == []


@with_and_without_lookup
def test_replacing_the_rows_of_a_rejected_batch_takes_the_batchs_approvers(desk):
    batch = imported(desk, rows_for(desk, 4)).batch
    reject_batch(batch_id=batch.pk, actor=desk.cast.approver, note="Wrong file")
    again = [replaced(desk, refund) for refund in batch.refunds.all()]
    assert paid(desk) == []

    for refund in again:
        assert "Wrong file" in warnings(refund)
        desk.approve(refund)
    assert paid(desk) == []
    desk.approve(again[0], desk.cast.second_approver)
    assert paid(desk) == [40_00]


def test_cancelling_and_replacing_for_less_sheds_no_approver(desk):
    refund = desk.request("200.00")
    for amount in ("100.00", "50.00"):
        cancel_refund(refund_id=refund.pk, actor=desk.cast.requester)
        refund = replaced(desk, refund, amount)
    desk.approve(refund)
    assert paid(desk) == []
    desk.approve(refund, desk.cast.second_approver)
    assert paid(desk) == [50_00]


def test_a_tier_that_rose_after_the_approval_binds_the_replacement(desk):
    refund = desk.approved("100.00")
    desk.provider.add_outside_refund(refund.payment_reference, 60_00)
    desk.work()
    cancel_refund(refund_id=refund.pk, actor=desk.cast.requester)
    desk.approve(replaced(desk, refund, "80.00"))
    assert paid(desk) == []


def failed_by_itself(desk):
    refund = desk.request("40.00")
    desk.work()
    desk.provider.fail(desk.at_provider(refund)[0].id)
    lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
    return refund, Case.objects.get(refund=refund, closed_at=None)


@pytest.mark.parametrize("resolution", ["paid_another_way", "not_owed"])
def test_a_refund_closed_by_hand_is_not_paid_under_a_new_reference(desk, resolution):
    first, case = failed_by_itself(desk)
    close_case(case_id=case.pk, actor=desk.cast.operator, resolution=resolution, note="See ticket")
    close_case(case_id=case.pk, actor=desk.cast.second_operator)
    second = desk.request("40.00", payment=first.payment_reference)

    assert len(paid(desk)) == 1
    assert "operator and second_operator closed" in warnings(second)
    assert f"{resolution.replace('_', ' ')}: “See ticket”" in warnings(second)


def test_a_proposal_to_close_counts_until_it_is_withdrawn(desk):
    first, case = failed_by_itself(desk)
    close_case(case_id=case.pk, actor=desk.cast.operator, resolution="not_owed", note="Kept it")
    second = desk.request("40.00", payment=first.payment_reference)
    assert len(paid(desk)) == 1
    assert "operator proposes to close" in warnings(second)

    withdraw_closing(case_id=case.pk, actor=desk.cast.operator)
    assert warnings(second) == ""


def test_a_failure_that_nobody_decided_on_is_replaced_automatically(desk):
    replaced(desk, failed_by_itself(desk)[0])
    assert len(paid(desk)) == 2
