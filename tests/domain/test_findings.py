"""When people's word about a refund counts."""

from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest

from refunds.domain import findings
from refunds.domain.evidence import FailedLookup
from tests.domain.rows import NOW, Payment, provider_refund, refund

FAILED = FailedLookup(detail="No answer.")
HOUR = timedelta(hours=1)


def listing(*ids):
    return SimpleNamespace(refunds=[SimpleNamespace(id=each) for each in ids])


def finding(outcome, **fields):
    usual = {"recorded_at": NOW, "confirmed_at": NOW, "is_retracted": False}
    return SimpleNamespace(outcome=outcome, provider_refund_id="re_a", **usual | fields)


def check(why, expected):
    assert why is None if expected is None else expected in why


@pytest.mark.parametrize(
    ("lookup", "named", "expected"),
    [
        (None, None, None),
        (listing("re_a"), {}, None),
        (FAILED, {}, "lookup failed"),
        (listing("re_b"), None, "shows no refund re_a"),
        (None, {"payment_id": uuid4()}, "another payment"),
        (None, {"refund_id": uuid4()}, "another of the desk's"),
        (None, {"amount_minor": 999}, "is for $9.99"),
        (None, {"status": "failed"}, "failed"),
        (None, {"created_at": NOW - HOUR}, "before the desk sent"),
        (None, {"amount_minor": 999, "by_finding": True, "overruled": True}, None),
    ],
)
def test_made(lookup, named, expected):
    subject = refund("unknown", first_sent_at=NOW)
    row = None if named is None else provider_refund(provider_id="re_a", **named)
    check(findings.why_not_made(Payment(subject), subject, "re_a", lookup, row), expected)


@pytest.mark.parametrize(
    ("hours", "lookup", "fields", "payment", "expected"),
    [
        (1, listing(), {}, {}, None),
        (0.99, listing(), {}, {}, "too early"),
        (1, listing(), {"attempt_deadline": NOW}, {}, "too early"),
        (1, None, {}, {"capabilities": {"report_lag_seconds": 7200}}, "too early"),
        (1, listing(), {}, {"account": {"clock_stepped_at": NOW + HOUR}}, "too early"),
        (1, FAILED, {}, {}, "lookup failed"),
        (1, listing(), {}, {"unlisted_minor": 1000}, "does not list yet"),
    ],
)
def test_not_made(hours, lookup, fields, payment, expected):
    subject = refund("unknown", quiet_since=NOW, **fields)
    paid = Payment(subject, settings={"quiet_period_seconds": 3600}, **payment)
    why = findings.why_not_absent(
        paid, subject, finding("not_made"), lookup, asked_at=NOW + hours * HOUR, spell=str
    )
    check(why, expected)


@pytest.mark.parametrize(
    ("claim", "state", "proof", "expected"),
    [
        (finding("not_made"), "failed", None, None),
        (finding("not_made"), "succeeded", {}, "its word stands"),
        (finding("made"), "succeeded", {"by_finding": True}, None),
        (finding("made"), "succeeded", {"marker": ""}, None),
        (finding("made"), "succeeded", {}, "its word stands"),
        (finding("made", confirmed_at=None), "unknown", None, "not confirmed"),
        (finding("made", is_retracted=True), "unknown", None, "has been retracted"),
    ],
)
def test_only_what_rests_on_people_can_be_retracted(claim, state, proof, expected):
    subject = refund(state)
    rows = [] if proof is None else [provider_refund(subject, provider_id="re_a", **proof)]
    check(findings.why_not_retractable(Payment(subject, *rows), subject, claim), expected)
