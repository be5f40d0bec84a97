from collections import Counter

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import Conflict, NotAllowed
from refunds.models import Approval, User
from refunds.queries import batches
from refunds.services import approving
from refunds.services.batches import deciding
from refunds.tasks import carry_out_decisions
from tests.batches.files import imported, rows_for

AUTOMATIC = {"currency": "USD", "up_to": "100.00", "approvers": 0, "daily_total": "9000.00"}
TWO = {"currency": "USD", "approvers": 2}


def approve(batch, actor, **options):
    deciding.approve_batch(batch_id=batch.pk, actor=actor, **options)
    carry_out_decisions()


def states(batch):
    return Counter(batch.refunds.values_list("state", flat=True))


def paid(desk):
    """What the provider holds once all due work is done."""
    desk.work()
    assert not list(find_breaches())
    return sum(not refund.outside for refund in desk.provider.all_refunds())


def test_one_approval_sends_the_batch_and_nothing_else(each_desk):
    desk = each_desk
    batch = imported(desk, rows_for(desk, 5)).batch
    imported(desk, rows_for(desk, 1, prefix="other"))
    desk.request()
    assert paid(desk) == 0
    approve(batch, desk.cast.approver)
    approve(batch, desk.cast.approver)
    assert paid(desk) == Approval.objects.count() == batch.decisions.get().applied == 5


def test_the_request_applies_one_chunk_and_the_worker_the_rest(desk):
    batch = imported(desk, rows_for(desk, 5)).batch
    deciding.approve_batch(batch_id=batch.pk, actor=desk.cast.approver)
    assert states(batch) == {"approved": 2, "awaiting_approval": 3}
    carry_out_decisions()
    assert states(batch) == {"approved": 5}
    assert not deciding.due_decisions().exists()


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_the_total_chooses_the_tier(desk):
    desk.configure(approval={"tiers": [AUTOMATIC, TWO]})
    large = imported(desk, rows_for(desk, 3)).batch
    assert paid(desk) == 0
    approve(large, desk.cast.approver)
    desk.approve(large.refunds.first())
    assert paid(desk) == 0
    approve(large, desk.cast.second_approver)
    assert paid(desk) == 3
    imported(desk, rows_for(desk, 2, prefix="small"))
    assert paid(desk) == 5


def test_the_strictest_currency_speaks_for_the_batch(desk):
    desk.configure(approval={"tiers": [AUTOMATIC]})
    rows = rows_for(desk, 1) + rows_for(desk, 1, prefix="euro", currency="EUR")
    assert imported(desk, rows).batch.least_approvals == 1
    assert paid(desk) == 0


def test_only_exceptions_that_were_shown_are_accepted(desk):
    rows = rows_for(desk, 3)
    desk.provider.add_outside_refund(rows[0]["payment"], 5_00)
    batch = imported(desk, rows).batch
    assert batches.awaiting(batch).unread == 3
    desk.work()
    [shown] = batches.awaiting(batch).exceptions
    desk.provider.add_outside_refund(rows[1]["payment"], 5_00)
    approve(batch, desk.cast.approver, seen=[shown.id])
    assert paid(desk) == 2
    assert batch.refunds.exclude(hold="").get().reference == "ticket-2"


def test_an_exception_that_is_known_but_not_accepted_holds_its_refund(desk):
    batch = imported(desk, rows_for(desk, 2, payment=desk.payment())).batch
    approve(batch, desk.cast.approver)
    assert paid(desk) == 1
    assert "looks like ticket-1" in batch.refunds.get(reference="ticket-2").hold


def test_nobody_approves_what_was_requested_by_them_or_for_them(desk):
    both = User.objects.create(username="both", roles=["requester", "approver"])
    rows = rows_for(desk, 2) + rows_for(desk, 1, prefix="own", on_behalf_of="approver")
    batch = imported(desk, rows, actor=both).batch
    with pytest.raises(NotAllowed):
        approve(batch, both)
    assert batches.awaiting_approver(both) == []
    assert batches.awaiting_approver(desk.cast.approver)[0].count == 2
    approve(batch, desk.cast.approver)
    assert paid(desk) == 2
    approve(batch, desk.cast.second_approver)
    assert paid(desk) == 3


def test_an_approver_who_is_disabled_half_way_approves_no_more(desk):
    batch = imported(desk, rows_for(desk, 5)).batch
    deciding.approve_batch(batch_id=batch.pk, actor=desk.cast.approver)
    User.objects.filter(username="approver").update(is_active=False)
    carry_out_decisions()
    assert paid(desk) == 2
    assert "may no longer" in batch.decisions.get().stopped_because


def test_a_rejection_spares_what_was_decided_one_by_one(desk):
    batch = imported(desk, rows_for(desk, 5)).batch
    desk.approve(batch.refunds.get(reference="ticket-1"))
    approving.cancel_refund(
        refund_id=batch.refunds.get(reference="ticket-2").pk, actor=desk.cast.requester
    )
    deciding.reject_batch(batch_id=batch.pk, actor=desk.cast.approver, note="Wrong file")
    with pytest.raises(Conflict):
        approve(batch, desk.cast.second_approver)
    carry_out_decisions()
    assert states(batch) == {"approved": 1, "cancelled": 1, "rejected": 3}
    assert paid(desk) == 1


def test_cancelling_stops_an_approval_under_way(desk):
    batch = imported(desk, rows_for(desk, 7)).batch
    deciding.approve_batch(batch_id=batch.pk, actor=desk.cast.approver)
    under_way = deciding.due_decisions().get()
    assert paid(desk) == 2
    deciding.cancel_batch(batch_id=batch.pk, actor=desk.cast.operator)
    deciding.carry_out(under_way, may_go_on=lambda: True)
    assert paid(desk) == 2
    carry_out_decisions()
    assert states(batch) == {"succeeded": 2, "cancelled": 5}
    assert not deciding.due_decisions().exists()


def test_a_cancellation_first_takes_the_refunds_that_could_be_sent(desk):
    batch = imported(desk, rows_for(desk, 5)).batch
    desk.clock.advance(seconds=1)
    desk.approve(batch.refunds.get(reference="ticket-5"))
    deciding.cancel_batch(batch_id=batch.pk, actor=desk.cast.operator)
    assert paid(desk) == 0
