"""What approvers are warned of, and that each of them must accept it."""

import pytest

from refunds.queries import batches
from refunds.services import lookups
from refunds.services.approving import approve_refund, cancel_refund, release_refund
from refunds.services.batches.deciding import approve_batch
from refunds.worker.inline import work_until_idle
from tests.batches.files import imported, rows_for

AUTOMATIC = {"currency": "USD", "up_to": "100.00", "approvers": 0, "daily_total": "100.00"}
TWO = {"currency": "USD", "approvers": 2}


def paid(desk):
    desk.work()
    return sorted(made.amount_minor for made in desk.provider.all_refunds() if not made.outside)


def kinds(refund):
    refund.refresh_from_db()
    return {token.partition(":")[0] for token in refund.concerns}


@pytest.mark.parametrize("ticks", [(True, False), (False, True)])
def test_a_look_alike_that_one_of_two_approvers_accepts_is_held(desk, ticks):
    desk.configure(approval={"tiers": [TWO]})
    batch = imported(desk, rows_for(desk, 2, amount="600.00", payment=desk.payment("2000"))).batch
    desk.work()
    shown = [exception.id for exception in batches.awaiting(batch).exceptions]
    people = (desk.cast.approver, desk.cast.second_approver)
    for person, has_ticked in zip(people, ticks, strict=True):
        approve_batch(batch_id=batch.pk, actor=person, seen=shown if has_ticked else [])
    assert paid(desk) == [600_00]

    held = batch.refunds.exclude(hold="").get()
    assert "2 approvers must accept this" in held.hold
    release_refund(refund_id=held.pk, actor=people[ticks.index(False)])
    assert paid(desk) == [600_00, 600_00]


def test_a_hold_takes_as_many_releases_as_the_refund_took_approvals(desk):
    desk.configure(approval={"tiers": [TWO]})
    refund = desk.approve(desk.approved(), desk.cast.second_approver)
    desk.provider.add_outside_refund(refund.payment_reference, 20_00)
    desk.work()
    for _ in range(2):
        release_refund(refund_id=refund.pk, actor=desk.cast.approver)
        assert paid(desk) == []
    assert refund.approvals.filter(decision="released").count() == 1

    release_refund(refund_id=refund.pk, actor=desk.cast.second_approver)
    assert paid(desk) == [100_00]


def test_a_concern_that_arose_between_two_approvals_needs_the_first_approver_too(desk):
    desk.configure(approval={"tiers": [TWO]})
    refund = desk.approved()
    desk.provider.add_outside_refund(refund.payment_reference, 100_00)
    lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
    desk.approve(refund, desk.cast.second_approver)
    assert paid(desk) == []


@pytest.mark.parametrize("worker_overtakes", [False, True])
def test_approving_without_seen_accepts_nothing_found_during_the_call(
    desk, monkeypatch, worker_overtakes
):
    refund = desk.request()
    desk.provider.add_outside_refund(refund.payment_reference, 100_00)

    def read_after_the_worker(claimed):
        monkeypatch.undo()
        work_until_idle()
        return lookups.read(claimed)

    if worker_overtakes:
        monkeypatch.setattr(lookups, "read", read_after_the_worker)
    held = approve_refund(refund_id=refund.pk, actor=desk.cast.approver)

    assert paid(desk) == []
    assert "outside the desk" in held.hold


def test_a_strangers_payment_is_not_refunded_until_an_approver_has_seen_that(desk):
    desk.configure(approval={"tiers": [AUTOMATIC]})
    refund = desk.request("60.00", customer="Ann Lee", payment=desk.payment(customer="Bo Stone"))
    assert paid(desk) == []
    held = approve_refund(refund_id=refund.pk, actor=desk.cast.approver, seen=[])
    assert paid(desk) == []
    assert "another customer's" in held.hold
    assert "Lee" not in held.hold
    assert "Stone" not in held.hold


def test_the_same_customer_written_another_way_is_paid(desk):
    desk.configure(approval={"tiers": [AUTOMATIC]})
    desk.request("60.00", customer="LEE, Ann", payment=desk.payment(customer="Ann Lee"))
    assert paid(desk) == [60_00]


@pytest.mark.parametrize("first_is", ["awaiting", "approved", "pending"])
def test_refunds_that_do_not_fit_together_are_flagged(desk, first_is):
    first = desk.request("80.00", payment=desk.payment("100.00"))
    desk.work()
    if first_is != "awaiting":
        desk.approve(first)
    if first_is == "pending":
        desk.provider.start_refunds_as("pending")
        desk.work()
    second = desk.request("70.00", payment=first.payment_reference)

    assert "$150.00 of $100.00" in " ".join(second.concerns.values())
    assert ("too_much_together" in kinds(first)) == (first_is == "awaiting")


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_a_second_refund_waiting_on_a_payment_is_sent_only_if_that_was_seen(desk):
    payment = desk.payment("900.00")
    both = [desk.request(amount, payment=payment) for amount in ("250.00", "205.00")]
    assert [kinds(refund) for refund in both] == [{"also_waiting"}] * 2
    for refund in both:
        approve_refund(refund_id=refund.pk, actor=desk.cast.approver, seen=[])
    assert paid(desk) == [250_00]


@pytest.mark.parametrize(
    ("amount", "currency", "tiers"),
    [("9000.00", "EUR", [AUTOMATIC, TWO]), ("9000.00", "USD", [{**TWO, "up_to": "1000.00"}])],
)
def test_what_no_tier_fits_takes_the_strictest(desk, amount, currency, tiers):
    desk.configure(approval={"tiers": tiers})
    refund = desk.approved(amount, currency=currency, payment=desk.payment(amount, currency))
    assert paid(desk) == []
    desk.approve(refund, desk.cast.second_approver)
    assert paid(desk) == [9000_00]


def test_requests_that_cannot_be_paid_leave_the_days_total_alone(desk):
    desk.configure(approval={"tiers": [AUTOMATIC]})
    hopeless = [
        desk.request("90.00", payment=payment)
        for payment in ("pi_missing", desk.payment("10.00"), desk.payment(currency="EUR"))
    ]
    desk.work()
    desk.request("100.00")

    assert paid(desk) == [100_00]
    assert [kinds(refund) for refund in hopeless] == [{"does_not_fit"}] * 3


@pytest.mark.parametrize("provider_name", ["adyen"])
@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_refund_that_came_to_nothing_gives_its_share_of_the_day_back(desk, ending):
    desk.configure(approval={"tiers": [AUTOMATIC]})
    first = desk.request("90.00", payment="NOSUCHPAYMENT001")
    if ending == "cancelled":
        cancel_refund(refund_id=first.pk, actor=desk.cast.requester)
    desk.work()
    assert desk.state(first) == ending

    desk.request("100.00")
    desk.request("1.00")
    assert paid(desk) == [100_00]
