"""Rows that agree with the desk cost no work of their own."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reconciliation.models import ReportMovement, ReportRow
from reconciliation.reports import queries
from tests.reports import files


def rows_of_paid_refunds(desk, count):
    refunds = [desk.sent() for _ in range(count)]
    return [
        files.stripe_row(
            desk.clock.now(), id=each.provider_refund_id, payment=each.payment_reference
        ).replace("eur,-9.21,0.00,-9.21", "usd,-100.00,0.00,-100.00")
        for each in refunds
    ]


def test_rows_that_agree_are_stored_as_matched_by_the_same_few_queries(desk, load):
    rows, counts = rows_of_paid_refunds(desk, 7), []
    for part in (rows[:1], rows[1:]):
        with CaptureQueriesContext(connection) as captured:
            report = load(files.stripe(*part))
        counts.append(len(captured))
        assert queries.tally(report) == queries.Tally(matched=len(part))
        assert not any("SET outcome = 'matched'" in str(each["sql"]) for each in captured)
    assert counts[1] <= counts[0]
    assert list(ReportMovement.objects.values_list("amount_minor", flat=True)) == [100_00] * 7


@pytest.mark.parametrize(
    ("in_one_file", "outcomes"), [(True, ["unmatched"] * 2), (False, ["matched", "unmatched"])]
)
def test_a_second_debit_is_not_passed_over(desk, load, in_one_file, outcomes):
    [first] = rows_of_paid_refunds(desk, 1)
    second = first.replace("txn_", "txn_again_")
    for rows in [[first, second]] if in_one_file else [[first], [second]]:
        load(files.stripe(*rows))
    assert list(ReportRow.objects.order_by("pk").values_list("outcome", flat=True)) == outcomes
    assert desk.open_cases() == ["mismatch"]
