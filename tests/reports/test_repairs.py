"""A settlement report can settle a failure that Adyen may repair."""

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain import repairs
from refunds.store.payment_aggregate import payment_of
from tests.reports import files
from tests.reports.test_importing import on_adyen, row_of
from tests.support.inbound import deliver

pytestmark = on_adyen


def stands(desk, refund):
    state = desk.state(refund)
    assert not list(find_breaches())
    return state, bool(repairs.why_wait(payment_of(refund), refund)), desk.open_cases()


PAID, WAITS = ("succeeded", False, []), ("failed", True, ["late_failure"])


@pytest.mark.parametrize("by_webhook", [True, False])
@pytest.mark.parametrize(
    ("then", "outcome"),
    [
        (None, WAITS),
        ("Refunded", PAID),
        ("RefundNotCleared", PAID),
        ("RefundedReversed", ("failed", False, ["late_failure"])),
    ],
)
def test_a_row_dated_after_the_failure_settles_it(desk, load, by_webhook, then, outcome):
    refund = desk.sent(currency="EUR")
    rows = [row_of(desk, refund)]
    desk.clock.advance(days=1)
    rows.append(row_of(desk, refund, "RefundFailed"))
    if by_webhook:
        desk.provider.fail(refund.provider_refund_id)
        deliver(desk)
    load(files.adyen(*rows))
    assert stands(desk, refund) == WAITS
    desk.clock.advance(days=1)
    if then:
        load(files.adyen(row_of(desk, refund, then)), name="next.csv")
    assert stands(desk, refund) == outcome


def test_a_late_report_of_the_failure_does_not_undo_the_repair(desk, load):
    refund = desk.sent(currency="EUR")
    rows = [row_of(desk, refund)]
    desk.clock.advance(days=1)
    desk.provider.fail(refund.provider_refund_id)
    rows.append(row_of(desk, refund, "RefundFailed"))
    desk.clock.advance(days=1)
    desk.provider.repair(refund.provider_refund_id)
    deliver(desk)
    load(files.adyen(*rows))
    assert stands(desk, refund) == PAID
    load(files.adyen(row_of(desk, refund)), name="next.csv")
    assert stands(desk, refund) == PAID


@pytest.mark.parametrize("order", ["webhook, report", "report, webhook", "both rows"])
def test_the_first_debit_is_no_repair_although_it_is_booked_after_the_failure(desk, load, order):
    refund = desk.sent(currency="EUR")
    desk.clock.advance(hours=1)
    desk.provider.fail(refund.provider_refund_id)
    rows = [row_of(desk, refund, "RefundFailed")] if order == "both rows" else []
    desk.clock.advance(days=1)
    if order == "webhook, report":
        deliver(desk)
    load(files.adyen(*rows, row_of(desk, refund)))
    if order == "report, webhook":
        deliver(desk)
    assert stands(desk, refund) == WAITS


def test_an_only_debit_that_is_too_late_for_the_first_try_is_the_repair(desk, load):
    refund = desk.sent(currency="EUR")
    desk.clock.advance(hours=1)
    desk.provider.fail(refund.provider_refund_id)
    deliver(desk)
    desk.clock.advance(days=5)
    load(files.adyen(row_of(desk, refund)))
    assert stands(desk, refund) == PAID


def test_a_return_counts_after_a_refund_that_was_not_cleared_is_debited_again(desk, load):
    refund = desk.sent(currency="EUR")
    for day, type_ in enumerate(("Refunded", "RefundNotCleared", "Refunded", "RefundedReversed")):
        desk.clock.advance(days=1)
        load(files.adyen(row_of(desk, refund, type_)), name=f"{day}.csv")
    assert stands(desk, refund) == ("failed", False, ["late_failure"])


@pytest.mark.parametrize("spelling", ["Refund Failed", "REFUNDFAILED"])
def test_a_failure_awaits_repair_however_its_type_is_spelt(desk, load, spelling):
    refund = desk.sent(currency="EUR")
    debit = row_of(desk, refund)
    desk.clock.advance(days=1)
    load(files.adyen(debit, row_of(desk, refund, spelling)))
    assert stands(desk, refund) == WAITS
