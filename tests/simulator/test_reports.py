import csv
import io
from datetime import date

import pytest

pytestmark = pytest.mark.parametrize("name", ["stripe", "adyen", "paypal"])
COLUMNS = {
    "stripe": ("source_id", "reporting_category", "gross", "refund_metadata[refund_desk_key]"),
    "adyen": (
        *("Modification Reference", "Type", "Gross Debit (GC)", "Gross Credit (GC)"),
        "Modification Merchant Reference",
    ),
    "paypal": (
        *("Transaction ID", "Transaction  Debit or Credit", "Gross Transaction Amount"),
        "Custom Field",
    ),
}
PAID_THEN_RETURNED = {
    "stripe": (["refund", "-25.00"], ["refund_failure", "25.00"]),
    "adyen": (["Refunded", "25.00", ""], ["RefundFailed", "", "25.00"]),
    "paypal": (["DR", "2500"], ["CR", "2500"]),
}


def rows(provider, start, end):
    lines = list(csv.reader(io.StringIO(provider.settlement_report(start, end))))
    if provider.name == "paypal":
        lines = [line for line in lines if line[0] in ("CH", "SB")]
    return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]


def test_a_late_failure_is_reported_in_its_own_month(provider, payment, clock, name):
    refund = provider.add_outside_refund(payment, 2500, marker="k1")
    provider.add_outside_refund(payment, 1, status="pending")
    provider.add_outside_refund(payment, 1, status="failed")
    clock.advance(days=21, hours=12)  # The first instant of April.
    provider.fail(refund.id)

    charge, paid = rows(provider, date(2027, 3, 1), date(2027, 4, 1))
    (returned,) = rows(provider, date(2027, 4, 1), date(2027, 5, 1))
    for row, expected in zip((paid, returned), PAID_THEN_RETURNED[name], strict=True):
        assert [row[column] for column in COLUMNS[name]] == [refund.id, *expected, "k1"]
    assert rows(provider, date(2027, 3, 5), date(2027, 6, 1)) == [charge, paid, returned]
