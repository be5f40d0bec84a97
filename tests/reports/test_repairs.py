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
