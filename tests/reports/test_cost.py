"""Rows that agree with the desk cost no work of their own, and nor do those of earlier imports."""

from unittest import mock

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reconciliation import tasks
from reconciliation.models import ReportMovement, ReportRow
from reconciliation.reports import queries, staging
from refunds.domain import costs
from refunds.models import JournalEntry
from refunds.services import lookups
from refunds.spreadsheets.reading import TableError
from tests.reports import files
from tests.reports.test_importing import row_of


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


def test_rows_in_different_batches_are_judged_together(desk, load, monkeypatch):
    monkeypatch.setattr(staging, "BATCH_ROWS", 2)
    first, *others = rows_of_paid_refunds(desk, 4)
    rows = [first, *others, first.replace("txn_", "txn_again_")]
    with pytest.raises(TableError, match="Line 7: The fee"):
        load(files.stripe(*rows, first.replace(",0.00,", ",none,")))
    assert not ReportRow.objects.exists()

    assert queries.tally(load(files.stripe(*rows))) == queries.Tally(matched=3, unmatched=2)


def with_fee(row):
    return row.replace(",0.00,-100.00", ",0.25,-100.25")


def fees():
    return list(JournalEntry.objects.filter(kind="fee").values_list("amount_minor", flat=True))


def test_an_import_works_out_the_costs_of_its_own_new_rows_alone(desk, load):
    old, plain, new = rows_of_paid_refunds(desk, 3)
    load(files.stripe(with_fee(old)))
    with mock.patch.object(costs, "costs_of", wraps=costs.costs_of) as rule:
        load(files.stripe(with_fee(old), plain, with_fee(new)))
    assert (rule.call_count, fees()) == (1, [25, 25])


def test_the_hourly_review_books_a_cost_that_was_left_behind(desk, load):
    [row] = rows_of_paid_refunds(desk, 1)
    with mock.patch("reconciliation.reports.costs.book_costs_of"):
        load(files.stripe(with_fee(row)))
    assert fees() == []
    tasks.review_everything()
    assert fees() == [25]


def test_a_row_that_comes_to_agree_has_its_cost_booked(desk, load):
    refund = desk.sent(fault="lost_reply")
    load(files.stripe(row_of(desk, refund, key="").replace(",0.00,-9.21", ",0.25,-9.46")))
    assert fees() == []
    lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
    tasks.end_agreed_cases()
    assert (desk.state(refund), fees()) == ("succeeded", [25])


def test_a_row_missing_from_long_ago_is_left_to_the_hourly_review(desk, load):
    first_day = desk.clock.now().date()
    desk.sent()
    desk.clock.advance(days=60)
    today = desk.clock.now().date()
    with mock.patch("reconciliation.reports.missing.open_missing"):
        load(files.stripe(), days=(first_day, today))
    load(files.stripe(), days=(today, today))
    assert desk.open_cases() == []
    tasks.review_everything()
    assert desk.open_cases() == ["missing_from_report"]
