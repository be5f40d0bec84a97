"""What became of a batch's rows, wherever it is shown."""

import csv
import io

from refunds.models import Refund
from refunds.services import adjustments, approving, requesting
from refunds.services.batches import deciding
from tests.batches.files import imported, rows_for
from tests.batches.test_corrected_files import approve


def adjust(desk, refund, kind, amount, **terms):
    recorded = adjustments.record_adjustment(
        refund_id=refund.pk,
        actor=desk.cast.operator,
        kind=kind,
        amount=amount,
        note="Agreed",
        **terms,
    )
    adjustments.confirm_adjustment(adjustment_id=recorded.adjustment.pk, actor=desk.cast.approver)


def test_rows_that_were_replaced_wired_or_waived_are_counted_as_such(client, desk):
    rows = rows_for(desk, 8)
    for row in rows[1:6]:
        desk.provider.inject("fail_at_once", payment=row["payment"])
    rows[6]["payment"] = "pi_mistyped"
    batch = imported(desk, rows).batch
    _, replaced, wired, waived, part, _, _, last = Refund.objects.order_by("reference")
    approving.cancel_refund(refund_id=last.pk, actor=desk.cast.requester)
    approve(desk, batch)
    desk.approve(requesting.replace_refund(refund_id=replaced.pk, actor=desk.cast.operator).refund)
    desk.work()
    adjust(desk, wired, "paid_another_way", "40.00", method="bank_transfer")
    adjust(desk, waived, "waived", "40.00")
    adjust(desk, part, "paid_another_way", "15.00", method="store_credit")
    client.force_login(desk.cast.operator)

    page = client.get(f"/batches/{batch.pk}/")
    content = client.get(f"/batches/{batch.pk}/results/").getvalue().decode("utf-8-sig")

    shares = page.context["shares"].values()
    assert {each.outcome: (each.count, each.minor["USD"]) for each in shares} == {
        "paid": (3, 135_00),
        "knowingly_unpaid": (2, 80_00),
        "still_owed": (2, 65_00),
        "to_correct": (1, 40_00),
        "awaiting_approval": (0, 0),
    }
    assert "3 of 8 refunded" in page.text
    assert "2 still owed" in client.get("/batches/").text
    columns = ("outcome", "paid", "knowingly_unpaid", "still_owed")
    assert [[row[name] for name in columns] for row in csv.DictReader(io.StringIO(content))] == [
        *[["paid", "40.00", "0.00", "0.00"]] * 3,
        ["knowingly_unpaid", "0.00", "40.00", "0.00"],
        ["still_owed", "15.00", "0.00", "25.00"],
        ["still_owed", "0.00", "0.00", "40.00"],
        ["to_correct", "0.00", "0.00", "0.00"],
        ["knowingly_unpaid", "0.00", "40.00", "0.00"],
    ]
    again = imported(desk, rows[:4])
    assert (again.batch, again.preview.problems) == (None, [])


def test_a_rejected_batch_shows_what_its_corrected_file_paid(client, desk):
    rows = rows_for(desk, 2)
    first = imported(desk, rows).batch
    deciding.reject_batch(batch_id=first.pk, actor=desk.cast.approver)
    approve(desk, imported(desk, rows[:1]).batch)
    client.force_login(desk.cast.operator)

    assert "1 of 2 refunded" in client.get(f"/batches/{first.pk}/").text
