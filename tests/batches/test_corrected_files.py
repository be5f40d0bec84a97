"""A file that is fixed and uploaded again."""

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import Conflict
from refunds.models import Refund
from refunds.queries import batches
from refunds.services import approving
from refunds.services.batches import deciding, uploads
from refunds.tasks import carry_out_decisions
from tests.batches.files import as_csv, imported, rows_for


def approve(desk, batch, actor=None):
    desk.work()
    seen = [each.id for each in batches.awaiting(batch).exceptions]
    deciding.approve_batch(batch_id=batch.pk, actor=actor or desk.cast.approver, seen=seen)
    carry_out_decisions()
    desk.work()


def paid(desk):
    made = desk.provider.all_refunds()
    return sorted((r.payment_id, r.amount_minor) for r in made if r.status == "succeeded")


def test_a_rejected_batch_that_is_fixed_is_a_new_batch_to_approve(desk):
    rows = rows_for(desk, 3)
    first = imported(desk, rows).batch
    deciding.reject_batch(batch_id=first.pk, actor=desk.cast.approver, note="One is too much")
    carry_out_decisions()
    rows[0]["amount"] = "4.00"

    second = imported(desk, rows).batch

    assert (second.size, second.totals_minor) == (3, {"USD": 84_00})
    assert imported(desk, rows).batch is None
    assert all("One is too much" in e.sentence for e in batches.awaiting(second).exceptions)
    approve(desk, second)
    assert paid(desk) == sorted(
        zip([row["payment"] for row in rows], [4_00, 40_00, 40_00], strict=True)
    )
    assert list(find_breaches()) == []


def test_one_box_accepts_more_earlier_rejections_than_a_page_lists(client, desk, monkeypatch):
    monkeypatch.setattr(batches, "MAX_EXCEPTIONS_SHOWN", 1)
    rows, approver = rows_for(desk, 2), desk.cast.approver
    deciding.reject_batch(batch_id=imported(desk, rows).batch.pk, actor=approver, note="Too soon")
    other = desk.request("5.00", payment=rows[1]["payment"])
    approving.reject_refund(refund_id=other.pk, actor=approver)
    batch = imported(desk, rows).batch
    client.force_login(approver)

    page = client.get(f"/batches/{batch.pk}/").text
    client.post(f"/batches/{batch.pk}/approve/", {"seen": "earlier_rejections"})
    desk.work()

    assert "approver rejected 2 of these before: “Too soon”" in page
    assert 'value="earlier_rejections"' in page
    assert paid(desk) == [(rows[0]["payment"], 40_00)]


def test_failed_and_cancelled_rows_are_replaced_and_paid_ones_left(desk):
    rows = rows_for(desk, 4)
    right, rows[1]["payment"] = rows[1]["payment"], "pi_mistyped"
    first = imported(desk, rows).batch
    approving.cancel_refund(
        refund_id=Refund.objects.get(reference="ticket-3").pk, actor=desk.cast.requester
    )
    desk.provider.inject("fail_at_once", payment=rows[3]["payment"])
    approve(desk, first)
    rows[1]["payment"] = right

    again = imported(desk, rows)
    approve(desk, again.batch)

    assert (again.preview.new, again.preview.stored_before) == (3, 1)
    assert paid(desk) == sorted((row["payment"], 40_00) for row in rows)
    assert desk.open_cases() == []
    assert list(find_breaches()) == []


def test_a_row_cannot_change_what_was_paid_or_taken_by_the_provider(desk):
    rows = rows_for(desk, 2)
    desk.provider.inject("fail_at_once", payment=rows[1]["payment"])
    approve(desk, imported(desk, rows).batch)
    rows[0]["amount"], rows[1]["payment"] = "41.00", desk.payment()

    (_, taken), (_, not_refused) = imported(desk, rows).preview.problems

    assert "is taken by a refund with the amount 40.00" in taken
    assert "not definitely refused" in not_refused


def test_a_cancelled_batch_is_not_sent_by_policy_when_uploaded_again(desk):
    tier = {"currency": "USD", "up_to": "200.00", "approvers": 0, "daily_total": "900.00"}
    desk.configure(approval={"tiers": [tier]})
    rows = rows_for(desk, 2)
    deciding.cancel_batch(batch_id=imported(desk, rows).batch.pk, actor=desk.cast.requester)

    assert imported(desk, rows).batch.least_approvals == 1
    desk.work()
    desk.work()

    assert paid(desk) == []


def test_nobody_approves_what_they_first_requested(desk):
    rows = rows_for(desk, 1, on_behalf_of="approver")
    deciding.cancel_batch(batch_id=imported(desk, rows).batch.pk, actor=desk.cast.requester)
    rows[0]["on_behalf_of"] = ""

    with pytest.raises(Conflict, match="awaits your approval"):
        approve(desk, imported(desk, rows).batch)


def test_a_file_leaves_another_requesters_rows(desk):
    rows = rows_for(desk, 1)
    deciding.cancel_batch(batch_id=imported(desk, rows).batch.pk, actor=desk.cast.requester)

    again = imported(desk, rows, actor=desk.cast.shop)

    assert again.batch is None
    assert "not requested again" in again.preview.warnings[0]


def test_a_row_that_was_stopped_since_the_preview_is_not_replaced_unseen(desk):
    rows, actor = rows_for(desk, 2), desk.cast.requester
    first = imported(desk, rows[:1]).batch
    upload_id = uploads.upload_file(file=as_csv(rows), name="again.csv", actor=actor)
    deciding.cancel_batch(batch_id=first.pk, actor=actor)

    uploads.confirm_upload(upload_id=upload_id, actor=actor)

    assert uploads.own_upload(upload_id, actor).state == "refused"
    assert Refund.objects.count() == 1
