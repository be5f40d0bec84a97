from dataclasses import replace
from datetime import timedelta

import pytest

from refunds.domain import proof
from refunds.domain.evidence import ObservedRefund, Outcome, Reply, Source, Status
from refunds.domain.money import Money
from tests.domain.rows import NOW, Payment, case, provider_refund, refund

PAID = ObservedRefund(
    id="re_1", payment_id="pay_1", money=Money(1000, "USD"), status=Status.SUCCEEDED
)


@pytest.mark.parametrize(
    ("is_replay", "replayed", "status"),
    [
        (False, None, "succeeded"),
        (False, True, "pending"),
        (True, None, "pending"),
        (True, False, "succeeded"),
    ],
)
def test_a_cached_success_proves_only_that_the_refund_exists(is_replay, replayed, status):
    reply = Reply(outcome=Outcome.MADE, refund=PAID, replayed=replayed)
    proved = proof.refund_in(reply, key="key", is_replay=is_replay)
    assert (proved.status, proved.marker) == (status, "key")


@pytest.mark.parametrize(
    ("known", "shown", "if_stale", "if_fresh"),
    [
        ({"status": "pending"}, {}, True, True),
        ({"status": "succeeded"}, {"status": "failed"}, True, True),
        ({"status": "succeeded"}, {"status": "pending"}, False, False),
        ({"status": "succeeded"}, {"status": "pending", "reopened": True}, False, True),
        ({"status": "pending", "has_succeeded": True}, {}, False, True),
        ({"status": "failed"}, {}, False, False),
        ({"status": "failed", "by_finding": True}, {}, True, True),
        ({"status": "pending", "overruled": True}, {"status": "pending"}, False, True),
    ],
)
def test_which_status_replaces_which(known, shown, if_stale, if_fresh):
    row, observed = provider_refund(**known), replace(PAID, **shown)
    assert proof.replaces_status(row, observed, is_fresh=False) == if_stale
    assert proof.replaces_status(row, observed, is_fresh=True) == if_fresh


@pytest.mark.parametrize(
    ("source", "seconds", "is_fresh"),
    [(Source.LOOKUP, 1, True), (Source.LOOKUP, 0, False), (Source.WEBHOOK, 1, False)],
)
def test_only_a_later_lookup_is_fresh(source, seconds, is_fresh):
    asked_at = NOW + timedelta(seconds=seconds)
    assert proof.is_fresh(provider_refund(), source, asked_at=asked_at, now=asked_at) == is_fresh


def test_an_amount_is_corrected_only_after_review_and_if_no_state_rests_on_it():
    ours = refund("succeeded")
    outside, own = provider_refund(), provider_refund(ours)
    reviews = [
        case("mismatch", provider_refund_id=row.id, closed_at=NOW, closed_by_id=1)
        for row in (outside, own)
    ]
    reviewed = Payment(ours, outside, own, *reviews)
    assert proof.replaces_terms(reviewed, outside, is_fresh=True)
    assert not proof.replaces_terms(reviewed, outside, is_fresh=False)
    assert not proof.replaces_terms(reviewed, own, is_fresh=True)
    assert not proof.replaces_terms(Payment(outside), outside, is_fresh=True)


@pytest.mark.parametrize(
    ("outcome", "is_in_time", "hours_before", "hours_after"),
    [
        (Outcome.REFUSED, True, -1, -1),
        (Outcome.NOT_SENT, False, -1, -1),
        (Outcome.UNKNOWN, True, -1, 0),
        (Outcome.UNKNOWN, False, -1, 0),
        (Outcome.UNKNOWN, False, 1, 1),
    ],
)
def test_a_call_that_may_have_had_an_effect_starts_the_quiet_period_again(
    outcome, is_in_time, hours_before, hours_after
):
    before, reply = NOW + timedelta(hours=hours_before), Reply(outcome=outcome)
    since = proof.quiet_since(reply, before, is_replay=True, is_in_time=is_in_time, now=NOW)
    assert since == NOW + timedelta(hours=hours_after)
