from datetime import timedelta

import pytest

from refunds.domain import concerns, repairs
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.money import Money
from tests.domain.rows import NOW, Payment, provider_refund, refund

REPAIRS = {"repairable_failures": ("FAILED",)}


def status_of(word):
    return Status.SUCCEEDED if word == "PAID" else Status.FAILED


@pytest.mark.parametrize(
    ("known", "news", "hours_later", "replaces"),
    [
        ("FAILED", "PAID", 1, True),
        ("FAILED", "PAID", 0, False),
        ("FAILED", "PAID", -1, False),
        ("FAILED", "FAILED", 1, True),
        ("FAILED", "FAILED", 0, False),
        ("FAILED", "REVERSED", -1, True),
        ("PAID", "FAILED", 0, True),
        ("PAID", "FAILED", -1, False),
        ("PAID", "REVERSED", -1, None),
        ("REVERSED", "PAID", 1, None),
        ("REVERSED", "FAILED", 1, None),
    ],
)
def test_the_providers_dates_decide(known, news, hours_later, replaces):
    row = provider_refund(status=status_of(known), provider_status=known, last_success_at=NOW)
    observed = ObservedRefund(
        id=row.provider_id,
        payment_id="pay_1",
        money=Money(1000, "USD"),
        status=status_of(news),
        provider_status=news,
        changed_at=NOW + timedelta(hours=hours_later),
    )
    payment = Payment(row, capabilities=REPAIRS)
    assert repairs.replaces_status(payment, row, observed, Source.WEBHOOK) is replaces


@pytest.mark.parametrize(("is_final", "reserved"), [(False, 1000), (True, 0)])
def test_the_amount_is_reserved_until_the_failure_is_final(is_final, reserved):
    failed, other = refund("failed"), refund("approved", 9500)
    row = provider_refund(failed, "failed", provider_status="FAILED", failure_is_final=is_final)
    payment = Payment(failed, other, row, capabilities=REPAIRS)
    assert payment.taken_up_beside(other).in_doubt == reserved
    assert concerns.why_it_cannot_fit(payment, other) is None
    assert (repairs.why_wait(payment, failed) is None) == is_final
