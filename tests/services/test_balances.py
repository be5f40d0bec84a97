"""What a customer is owed, through failures, smaller replacements and adjustments."""

from datetime import timedelta

import pytest

from refunds import clock
from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.domain.money import Money
from refunds.models import Adjustment, Balance, Case, Event
from refunds.queries.queue import Filters, risk
from refunds.queries.timeline import timeline
from refunds.services import adjustments, approving, requesting
from refunds.services.cases import close_case
from refunds.services.lookups import look_up
from tests.support.books import ledger

PAYABLE, RECEIVABLE, CLEARING = "Refunds payable", "Refunds receivable", "stripe clearing"
WIRE = {"kind": "paid_another_way", "method": "bank_transfer"}


def figures():
    balance = Balance.objects.get()
    return balance.owed_minor, balance.paid_minor, balance.outstanding_minor


def at_risk():
    return sum(each.minor for each in risk(Filters(), clock.now()).totals)


def record(desk, refund, amount, **terms):
    actor = desk.cast.operator
    return adjustments.record_adjustment(
        refund_id=refund.pk, actor=actor, amount=amount, note="Ticket 7", **terms
    ).adjustment


def confirm(desk, adjustment):
    return adjustments.confirm_adjustment(adjustment_id=adjustment.pk, actor=desk.cast.approver)


def adjust(desk, refund, amount, **terms):
    return confirm(desk, record(desk, refund, amount, **terms))


def replace(desk, refund, amount=None):
    money = amount and Money.parse(amount, "USD")
    return requesting.replace_refund(
        refund_id=refund.pk, actor=desk.cast.requester, money=money
    ).refund


def pay(desk, refund):
    desk.approve(refund)
    desk.work()
    refund.refresh_from_db()
    return refund


def close(desk, kind, resolution=""):
    case = Case.objects.get(kind=kind, closed_at=None)
    for actor in (desk.cast.operator, desk.cast.approver):
        close_case(case_id=case.pk, actor=actor, resolution=resolution)


def reread(desk, refund):
    desk.clock.advance(seconds=1)
    look_up(refund_id=refund.pk, actor=desk.cast.operator)


def paid_at_provider(desk):
    return sum(r.amount_minor for r in desk.provider.all_refunds() if r.status == "succeeded")


def test_approval_books_the_debt_and_cancelling_takes_it_back(desk):
    refund = desk.request()
    assert (figures(), ledger()) == ((0, 0, 0), {})
    desk.approve(refund)
    assert ledger() == {"Refunds": 100_00, PAYABLE: -100_00}
    approving.cancel_refund(refund_id=refund.pk, actor=desk.cast.operator)
    assert (figures(), ledger()) == ((0, 0, 0), {})


def test_a_return_is_owed_again_and_its_replacement_books_no_second_debt(desk):
    refund = desk.sent("420.00", payment=desk.payment("500.00"))
    desk.provider.fail(refund.provider_refund_id)
    reread(desk, refund)
    second = replace(desk, refund)
    assert (desk.open_cases(), at_risk()) == (["late_failure"], 420_00)
    assert ledger() == {"Refunds": 420_00, PAYABLE: -420_00}
    pay(desk, second)
    assert (desk.open_cases(), ledger()) == ([], {"Refunds": 420_00, CLEARING: -420_00})


def test_a_replacement_for_less_leaves_the_rest_owed_until_it_is_paid(desk):
    small = pay(desk, replace(desk, desk.sent("56.00", fault="refuse"), "1.00"))
    assert (figures(), desk.open_cases(), at_risk()) == ((56_00, 1_00, 55_00), ["failed"], 55_00)

    asking = {"refund_id": small.pk, "actor": desk.cast.operator}
    with pytest.raises(Conflict, match=r"only \$55.00"):
        requesting.pay_the_rest(**asking, money=Money(55_01, "USD"))
    rest = requesting.pay_the_rest(**asking).refund
    assert requesting.pay_the_rest(**asking).refund == rest
    pay(desk, rest)

    assert (figures(), desk.open_cases(), paid_at_provider(desk)) == ((56_00, 56_00, 0), [], 56_00)
    assert ledger() == {"Refunds": 56_00, CLEARING: -56_00}
    with pytest.raises(Conflict, match="Nothing is outstanding"):
        requesting.pay_the_rest(**asking)


@pytest.mark.parametrize(("made", "then"), [(79_00, "underpaid"), (81_00, "overpaid")])
def test_two_people_accept_the_amount_that_the_provider_made(desk, made, then):
    refund = desk.sent("80.00", fault="lost_request")
    desk.provider.add_outside_refund(refund.payment_reference, made, marker=refund.key)
    reread(desk, refund)
    assert (desk.open_cases(), at_risk()) == (["held", "mismatch", "unknown"], max(made, 80_00))

    close(desk, "mismatch")

    assert (desk.state(refund), figures()) == ("succeeded", (80_00, made, 80_00 - made))
    assert (desk.open_cases(), at_risk(), ledger()[CLEARING]) == ([then], 1_00, -made)
    with pytest.raises(Conflict, match="cannot be replaced"):
        replace(desk, refund)


def test_a_dispute_counts_each_refund_once_and_follows_a_return(desk):
    payment = desk.payment("500.00")
    first = desk.sent("100.00", payment=payment)
    desk.sent("200.00", payment=payment, fault="lost_request")
    desk.provider.dispute(payment)
    reread(desk, first)
    assert at_risk() == 300_00
    desk.provider.fail(first.provider_refund_id)
    reread(desk, first)
    assert (Case.objects.get(kind="dispute").amount_minor, at_risk()) == (200_00, 300_00)


def test_a_mistake_has_a_case_and_no_debt(desk):
    desk.sent("300.00")
    assert (figures(), desk.open_cases(), at_risk(), ledger()) == ((0, 0, 0), ["failed"], 0, {})


@pytest.mark.parametrize(
    ("resolution", "books"),
    [("paid_another_way", {"Refunds": 56_00, "Suspense": -56_00}), ("not_owed", {})],
)
def test_closing_a_case_adjusts_all_that_is_outstanding(desk, resolution, books):
    refund = desk.sent("56.00", fault="refuse")
    waiting = replace(desk, refund)
    close(desk, "failed", resolution)
    assert (figures(), ledger(), desk.open_cases()) == ((56_00, 0, 0), books, [])
    assert (desk.state(waiting), Adjustment.objects.get().amount_minor) == ("cancelled", 56_00)


def test_an_unsent_refund_is_held_and_then_cancelled_with_its_debt_kept(desk):
    refund = desk.approved()
    wire = record(desk, refund, "30.00", **WIRE)
    desk.work()
    with pytest.raises(Conflict, match="cannot be released"):
        approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver)
    confirm(desk, wire)
    assert (desk.state(refund), figures()) == ("cancelled", (100_00, 0, 70_00))
    assert desk.open_cases() == ["underpaid"]

    with pytest.raises(Conflict, match=r"only \$70.00"):
        replace(desk, refund, "100.00")
    pay(desk, replace(desk, refund))
    assert (paid_at_provider(desk), desk.open_cases()) == (70_00, [])
    assert ledger() == {"Refunds": 100_00, "Bank": -30_00, CLEARING: -70_00}


def test_a_dismissed_adjustment_lets_the_refund_be_released(desk):
    refund = desk.approved()
    waiver = record(desk, refund, "100.00", kind="waived")
    adjustments.dismiss_adjustment(adjustment_id=waiver.pk, actor=desk.cast.operator)
    with pytest.raises(Conflict, match="dismissed"):
        confirm(desk, waiver)
    approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver)
    desk.work()
    assert paid_at_provider(desk) == 100_00


def test_an_adjustment_takes_two_people_and_counts_once(desk):
    refund = desk.sent(fault="refuse")
    terms = {**WIRE, "external_reference": "TRF-1"}
    wire = record(desk, refund, "60.00", **terms)
    with pytest.raises(NotAllowed):
        adjustments.confirm_adjustment(adjustment_id=wire.pk, actor=desk.cast.operator)
    with pytest.raises(Conflict, match="are waiting"):
        record(desk, refund, "50.00", kind="waived")
    for _ in range(2):
        assert adjust(desk, refund, "60.00", **terms) == wire

    assert (figures(), at_risk()) == ((100_00, 0, 40_00), 40_00)
    told = [each.type for each in Event.objects.filter(topic="adjustment").order_by("pk")]
    assert told == ["adjustment.recorded", "adjustment.confirmed"]
    lines = [each.summary for each in timeline(refund)]
    assert "$60.00 confirmed as paid another way by approver" in lines
    assert "TRF-1" in Adjustment.objects.get().customer_message


@pytest.mark.parametrize(
    ("fault", "amount", "terms", "error", "cause"),
    [
        ("lost_request", "1.00", WIRE, Conflict, "may yet get it"),
        ("stay_pending", "1.00", {"kind": "waived"}, Conflict, "may yet get it"),
        (None, "1.00", WIRE, Conflict, "Nothing is outstanding"),
        ("refuse", "100.01", WIRE, Conflict, r"Only \$100.00"),
        ("refuse", "1.00", {"kind": "written_off"}, Conflict, "Nothing is overpaid"),
        ("refuse", "1.00", {"kind": "paid_another_way"}, InvalidInput, "how the money moved"),
        ("refuse", "1.00", {**WIRE, "kind": "waived"}, InvalidInput, "no method"),
    ],
)
def test_what_cannot_be_adjusted(desk, fault, amount, terms, error, cause):
    with pytest.raises(error, match=cause):
        record(desk, desk.sent(fault=fault), amount, **terms)


def test_an_adjustment_is_booked_on_its_own_date_which_is_not_in_the_future(desk):
    refund, today = desk.sent(fault="refuse"), clock.local_date(clock.now())
    with pytest.raises(InvalidInput, match="future"):
        record(desk, refund, "1.00", date=today + timedelta(days=1), **WIRE)
    wire = adjust(desk, refund, "1.00", date=today - timedelta(days=1), **WIRE)
    assert wire.journal_entries.get().posted_on == today - timedelta(days=1)


def test_money_paid_another_way_counts_against_the_payment_and_as_a_refusal(desk):
    payment = desk.payment("100.00")
    adjust(desk, desk.sent("80.00", payment=payment, fault="refuse"), "80.00", **WIRE)
    other = desk.request("30.00", payment=payment)
    assert any("was paid another way" in sentence for sentence in other.concerns.values())
    assert (pay(desk, other).state, paid_at_provider(desk)) == ("failed", 0)


def test_an_overpayment_is_due_until_recovered_or_written_off(desk):
    refund = desk.sent()
    again = desk.provider.add_outside_refund(refund.payment_reference, 100_00, marker=refund.key)
    reread(desk, refund)
    assert ledger() == {"Refunds": 100_00, RECEIVABLE: 100_00, CLEARING: -200_00}
    close(desk, "duplicate")
    assert "overpaid" in desk.open_cases()

    adjust(desk, refund, "60.00", kind="recovered", method="bank_transfer")
    adjust(desk, refund, "40.00", kind="written_off")
    assert (figures()[2], desk.open_cases(refund)) == (0, [])
    assert ledger() == {"Refunds": 100_00, "Bank": 60_00, "Bad debts": 40_00, CLEARING: -200_00}

    desk.provider.fail(again.id)
    reread(desk, refund)
    assert (figures()[2], desk.open_cases(refund)) == (60_00, ["underpaid"])
    assert ledger() == {"Refunds": 100_00, "Bank": 60_00, PAYABLE: -60_00, CLEARING: -100_00}


def test_an_outside_refund_settles_one_reference_until_it_comes_back(desk):
    refund = desk.sent(fault="refuse")
    made = desk.provider.add_outside_refund(refund.payment_reference, 100_00)
    reread(desk, refund)
    terms = {**WIRE, "method": "outside_refund", "external_reference": made.id}
    adjust(desk, refund, "90.00", **terms)
    with pytest.raises(Conflict, match="applied to a reference already"):
        record(desk, refund, "10.00", **terms)
    assert ledger() == {"Refunds": 110_00, PAYABLE: -10_00, CLEARING: -100_00}

    desk.provider.fail(made.id)
    reread(desk, refund)
    assert (figures()[2], ledger()) == (100_00, {"Refunds": 100_00, PAYABLE: -100_00})
