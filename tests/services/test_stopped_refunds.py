"""A cancellation, a doubted finding or a lost approval stops money as a rejection does."""

from datetime import timedelta

import pytest

from refunds import clock
from refunds.domain.errors import Conflict, InvalidInput
from refunds.services import approving, findings
from refunds.services.batches.deciding import cancel_batch
from tests.batches.files import imported, rows_for
from tests.services.test_refusals import TIERS, paid, rejected, replaced, warnings
from tests.support.restores import forget

on_adyen = pytest.mark.parametrize("provider_name", ["adyen"])


@pytest.fixture(autouse=True)
def tiers(desk):
    desk.configure(approval={"tiers": TIERS})


def again(desk, refund):
    return desk.request("40.00", payment=refund.payment_reference)


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
@pytest.mark.parametrize("who", ["approver", "operator"])
def test_a_cancellation_by_staff_is_a_no(desk, who):
    first, second = desk.request("40.00"), desk.request("40.00")
    for refund in (first, second):
        approving.cancel_refund(refund_id=refund.pk, actor=getattr(desk.cast, who), note="By bank")
    later = [replaced(desk, first), again(desk, second)]
    assert paid(desk) == []
    assert all("cancelled" in warnings(each) and "By bank" in warnings(each) for each in later)


@pytest.mark.parametrize(("was_approved", "made"), [(False, [40_00]), (True, [])])
def test_withdrawing_is_a_no_once_a_person_has_approved(desk, was_approved, made):
    refund = desk.approved("60.00") if was_approved else desk.request("60.00")
    approving.cancel_refund(refund_id=refund.pk, actor=desk.cast.requester)
    again(desk, refund)
    assert paid(desk) == made


def test_a_cancelled_batch_is_not_paid_row_by_row(desk):
    batch = imported(desk, rows_for(desk, 3)).batch
    cancel_batch(batch_id=batch.pk, actor=desk.cast.requester, note="Wrong file")
    assert len([again(desk, refund) for refund in batch.refunds.all()]) == 3
    assert paid(desk) == []


@on_adyen
@pytest.mark.parametrize(("is_dismissed", "made"), [(False, 1), (True, 2)])
def test_a_proposed_retraction_holds_until_it_is_dismissed(desk, is_dismissed, made):
    desk.provider.inject("lost_reply")
    refund, operator = desk.request("40.00"), desk.cast.operator
    desk.work()
    desk.clock.advance(days=4)
    found = findings.record_finding(
        refund_id=refund.pk, actor=operator, outcome="not_made", evidence="Not listed"
    )
    findings.confirm_finding(finding_id=found.pk, actor=desk.cast.approver)
    proposal = findings.propose_retraction(finding_id=found.pk, actor=operator, note="It was paid")
    with pytest.raises(Conflict, match="It was paid"):
        replaced(desk, refund)
    if is_dismissed:
        findings.dismiss_retraction(retraction_id=proposal.pk, actor=desk.cast.approver)
    again(desk, refund)
    assert len(paid(desk)) == made


@pytest.mark.parametrize("provider_name", ["paypal"])
def test_a_rejection_holds_a_replay_until_it_is_released(desk):
    desk.provider.inject("lost_request")
    unknown = desk.request("40.00")
    desk.work()
    rejected(desk, "40.00", payment=unknown.payment_reference)
    desk.work(minutes=10)
    assert paid(desk) == []
    approving.release_refund(refund_id=unknown.pk, actor=desk.cast.approver)
    assert paid(desk) == [40_00]


def test_no_rejection_drops_out_of_sight(desk):
    payment = desk.payment()
    stopped = [rejected(desk, payment=payment) for _ in range(12)]
    refund = again(desk, stopped[0])
    assert paid(desk) == []
    assert all(each.reference in warnings(refund) for each in stopped)
    assert "2 more" in warnings(refund)


def test_an_approval_covers_only_the_waiting_refund_that_it_was_shown(desk):
    payment = desk.payment()
    small, refund = (desk.request(amount, payment=payment) for amount in ("55.00", "70.00"))
    desk.work()
    refund.refresh_from_db()
    approving.cancel_refund(refund_id=small.pk, actor=desk.cast.requester)
    desk.approve(desk.request("69.00", payment=payment))
    desk.clock.advance(seconds=1)
    approving.approve_refund(refund_id=refund.pk, actor=desk.cast.approver, seen=refund.concerns)
    assert paid(desk) == [69_00]


def test_a_release_from_a_page_older_than_the_restore_lifts_nothing(desk):
    refund = desk.request("60.00")
    forget(desk)
    with pytest.raises(Conflict, match="was restored"):
        approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver, seen=[])
    refund.refresh_from_db()
    assert refund.restore_hold


@on_adyen
def test_a_finding_cannot_name_another_payment(desk):
    refund, other = desk.sent(fault="lost_request"), desk.request()
    with pytest.raises(InvalidInput, match="another payment's id"):
        findings.record_finding(
            refund_id=refund.pk,
            actor=desk.cast.operator,
            outcome="made",
            provider_refund_id=other.payment_reference,
            evidence="In the dashboard",
        )


def test_a_clock_that_is_a_day_ahead_opens_no_second_daily_total(desk, monkeypatch):
    desk.configure(approval={"tiers": [TIERS[0] | {"daily_total": "50.00"}, *TIERS[1:]]})
    desk.provider.send_date_header()
    desk.request("50.00")
    desk.work()
    monkeypatch.setattr(clock, "source", lambda: desk.clock.now() + timedelta(days=1))
    desk.request("50.00")
    assert paid(desk) == [50_00]
