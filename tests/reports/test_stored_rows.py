"""One movement is one stored row, with all that any file says of it."""

from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module

import pytest
from django.db import connection

from reconciliation.close.closing import figures_of
from reconciliation.close.period import Period
from reconciliation.models import ReportRow
from refunds.models import Account, ProviderRefund
from tests.reports import files
from tests.reports.test_importing import MARCH, journal, on_adyen, row_of, tally
from tests.reports.test_samples import SAMPLES

HEADER = (
    "Psp Reference,Type,Modification Reference,Gross Currency,Gross Debit (GC),Gross Credit (GC),"
    "Creation Date,TimeZone"
)
BARE = f"{HEADER}\nP1,Refunded,R1,USD,100,,2026-02-03 00:30:00,CET\n"
FULL = (
    f"{HEADER},Booking Date,Net Currency,Net Debit (NC),Markup (NC),Scheme Fees (NC),"
    "Exchange Rate,Batch Number\n"
    "P1,Refunded,R1,USD,100,,2026-02-02 23:30:00,UTC,2026-02-09 08:00:00,EUR,92.05,.02,.03,0.92,7\n"
)


def figures():
    names = ("settled_minor", "settled_currency", "fee_minor", "exchange_rate", "payout")
    return list(ReportRow.objects.values_list(*names))


@on_adyen
@pytest.mark.parametrize("texts", [(BARE, FULL, BARE), (FULL, BARE, FULL)], ids=["bare", "full"])
def test_other_columns_and_another_zone_show_the_same_row(desk, load, texts):
    assert [load(text).new_rows for text in texts] == [1, 0, 0]
    assert figures() == [(9205, "EUR", 5, Decimal("0.92"), "7")]


@on_adyen
def test_the_booking_date_dates_a_row_and_another_batch_is_another_row(desk, load):
    load(FULL)
    assert ReportRow.objects.get().happened_at == datetime(2026, 2, 9, 8, tzinfo=UTC)
    assert load(FULL.replace(",7\n", ",7.0\n")).new_rows == 0
    assert load(FULL.replace(",7\n", ",8\n")).new_rows == 1


@on_adyen
def test_a_row_that_the_first_release_stored_is_found_again(desk, load):
    load(BARE)
    ReportRow.objects.update(identity="refunded:R1:2026-02-03", created_at=None)
    assert (load(BARE).new_rows, load(FULL).new_rows, ReportRow.objects.count()) == (0, 0, 1)


@on_adyen
def test_instalments_add_up_to_their_refund(desk, load):
    refund = desk.sent(currency="EUR")
    half = row_of(desk, refund, amount="50.00").replace("Refunded", "RefundedInstallment")
    report = load(files.adyen(half, half))
    assert (tally(report), journal()) == ((2, 0, 0, 0), [("refund", 10000)])
    assert load(files.adyen(half, half)).new_rows == 0


@on_adyen
def test_a_refund_that_has_not_cleared_is_paid_once_and_may_be_debited_again(desk, load):
    refund = desk.sent(currency="EUR")
    for type_ in ("Refunded", "RefundNotCleared", "Refunded"):
        assert tally(load(files.adyen(row_of(desk, refund, type_)))) == (1, 0, 0, 0)
        assert (desk.state(refund), journal()) == ("succeeded", [("refund", 10000)])
        desk.clock.advance(days=2)
    assert desk.open_cases() == []
    load(files.adyen(row_of(desk, refund)))
    assert desk.open_cases() == ["mismatch"]


@pytest.mark.parametrize("fault", [None, "lost_reply"])
def test_an_amount_in_the_balances_currency_is_not_compared(desk, load, fault):
    refund = desk.sent(fault=fault)
    whole = files.stripe(row_of(desk, refund))
    for text in (whole.replace("customer_facing", "x"), whole, whole.replace("customer_f", "x")):
        assert tally(load(text)) == (1, 0, 0, 0)
        assert ReportRow.objects.get().money == refund.money
    assert (figures(), journal()) == ([(921, "EUR", 0, None, "")], [("refund", 10000)])


@pytest.mark.parametrize("provider_name", ["paypal"])
@pytest.mark.parametrize(
    ("fault", "state", "cases"), [("stay_pending", "failed", 0), (None, "succeeded", 1)]
)
def test_a_denied_row_fails_a_refund_unless_it_has_succeeded(desk, load, fault, state, cases):
    refund = desk.sent(fault=fault)
    load(
        "Date,Type,Status,Currency,Gross,Transaction ID\n"
        f"{desk.clock.now():%F %T},Refund,Denied,USD,-100.00,{refund.provider_refund_id}\n"
    )
    assert (desk.state(refund), desk.open_cases().count("mismatch")) == (state, cases)


@pytest.mark.parametrize(
    ("provider_name", "number", "rows", "statuses"),
    [
        ("paypal", "01", 3, ["succeeded", "pending", "failed"]),
        ("paypal", "06a", 5, ["succeeded", "succeeded", "pending"]),
        ("stripe", "10a", 3, []),  # It names no payment.
    ],
)
def test_rows_of_unknown_refunds_have_cases_and_their_statuses(desk, load, number, rows, statuses):
    desk.clock.advance(days=30)
    report = load(next(SAMPLES.glob(f"{number}-*")).read_text(encoding="utf-8"))
    assert tally(report)[:3] == (0, rows, 0)
    assert [row.status for row in ProviderRefund.objects.order_by("provider_id")] == statuses


@pytest.mark.parametrize(
    ("provider_name", "text", "before"),
    [
        (
            "adyen",
            BARE.replace("Refunded,R1,USD,100,", "RefundNotCleared,R1,USD,,100"),
            {"kind": "credit"},
        ),
        (
            "paypal",
            "Date,Type,Status,Currency,Gross,Transaction ID\n2026-02-03,Refund,Denied,USD,-1,R1\n",
            {"kind": "unclear", "identity": "unclear:R1"},
        ),
    ],
    ids=["not_cleared", "denied"],
)
def test_the_upgrade_gives_an_old_row_the_kind_that_it_is_now_read_as(desk, load, text, before):
    load(text)
    now = ReportRow.objects.values_list("kind", "identity").get()
    ReportRow.objects.update(**before)
    migration = import_module("reconciliation.migrations.0005_report_row_kinds").Migration
    with connection.cursor() as cursor:
        cursor.execute(";".join(migration.operations[0].sql))
    assert ReportRow.objects.values_list("kind", "identity").get() == now


def test_an_unknown_refund_is_not_recorded_in_the_balances_currency(desk, load):
    payment = desk.sent().payment_reference
    row = files.stripe_row(desk.clock.now(), id="re_other", payment=payment)
    load(files.stripe(row).replace("customer_facing", "x"))
    assert desk.open_cases() == ["unmatched_report_row"]
    assert not ProviderRefund.objects.filter(provider_id="re_other").exists()

    load(files.stripe(row))
    assert str(ProviderRefund.objects.get(provider_id="re_other").money) == "$100.00"


@on_adyen
def test_the_close_explains_a_refund_that_has_not_cleared(desk, load):
    refund = desk.sent(currency="EUR")
    load(files.adyen(row_of(desk, refund), row_of(desk, refund, "RefundNotCleared")))
    [total] = figures_of(Account.objects.get(pk=desk.account), Period(*MARCH)).tie_out
    assert (total.provider.minor, total.explained.minor, total.unexplained.minor) == (0, -10000, 0)
