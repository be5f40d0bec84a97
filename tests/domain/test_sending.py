from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refunds.domain import sending
from refunds.domain.evidence import FailedLookup, ObservedPayment
from refunds.domain.sending import (
    Fail,
    Hold,
    LookUpLater,
    Replay,
    Send,
    WaitForPeople,
    next_action,
    why_no_replay,
)
from refunds.domain.states import State
from refunds.store.lookup_results import LookupResult
from tests.domain import rows
from tests.domain.rows import NOW, Payment, provider_refund

SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)
URL = "https://acme.test/refunds"
READ = LookupResult(ObservedPayment(id="pay_1"), NOW, NOW)
STALE = replace(READ, answered_at=NOW - timedelta(seconds=11))
DOWN = replace(READ, result=FailedLookup(detail="No answer."))
MISSING = replace(READ, result=FailedLookup(detail="No such payment.", no_such_payment=True))
PAUSED = {"account": {"may_send": False}}


def refund(state="approved", amount_minor=1000, **fields):
    sent = {"first_sent_at": NOW, "replay_until": NOW + HOUR}
    return rows.refund(state, amount_minor, **{"approvals_given": 1, **sent} | fields)


def decide(ours, *others, lookup=READ, sent_to=URL, by_operator=False, **payment):
    payment = Payment(ours, *others, **payment)
    return next_action(
        ours, payment, lookup=lookup, now=NOW, sent_to=sent_to, by_operator=by_operator
    )


@pytest.mark.parametrize(
    ("state", "facts", "action"),
    [
        ("awaiting_approval", {}, WaitForPeople()),
        ("awaiting_approval", {"lookup": DOWN}, LookUpLater()),
        ("awaiting_approval", {"lookup": MISSING, "is_missing": True}, WaitForPeople()),
        ("approved", {}, Send({})),
        ("approved", {"lookup": None, "capabilities": {"has_lookup": False}}, Send({})),
        ("approved", {"lookup": None}, LookUpLater(rechecks=0)),
        ("approved", {"lookup": STALE}, LookUpLater(rechecks=0)),
        ("approved", {"lookup": DOWN}, LookUpLater(rechecks=0)),
        ("approved", {"lookup": MISSING}, Fail("No such payment.")),
        ("approved", {"lookup": MISSING, **PAUSED}, LookUpLater(rechecks=0)),
        ("approved", {"captured_minor": 1000}, Send({})),
        (
            "approved",
            {"captured_minor": 999},
            Fail("Only $9.99 of the payment is left to refund."),
        ),
        ("approved", {"currency": "EUR"}, Fail("The payment is in EUR, not USD.")),
        (
            "approved",
            {"disputed": True},
            Hold("The payment is disputed, so the customer may be paid twice."),
        ),
        ("approved", PAUSED, LookUpLater(at_once=True)),
        (
            "approved",
            {"account": {"send_trouble": "outage", "probe_at": NOW + MINUTE}},
            LookUpLater(at_once=True),
        ),
        ("approved", {"account": {"send_trouble": "outage", "probe_at": NOW}}, Send({})),
        ("unknown", {}, Replay(NOW + HOUR)),
        ("unknown", {"lookup": DOWN}, LookUpLater()),
        ("unknown", {"lookup": STALE, "by_operator": True}, LookUpLater()),
        ("unknown", {"capabilities": {"documents_key_retention": False}}, LookUpLater()),
        (
            "unknown",
            {"capabilities": {"documents_key_retention": False}, "by_operator": True},
            Replay(NOW + HOUR),
        ),
        ("pending", {}, LookUpLater()),
        ("pending", {"by_operator": True}, Replay(NOW + HOUR)),
        ("succeeded", {"by_operator": True}, LookUpLater()),
        ("failed", {"by_operator": True}, LookUpLater()),
    ],
)
def test_the_next_action(state, facts, action):
    assert decide(refund(state), **facts) == action


@pytest.mark.parametrize(
    ("fields", "facts", "why"),
    [
        ({"replay_until": NOW}, {}, "window has closed"),
        ({"replay_until": None}, {}, "no record"),
        ({}, {"settings": {"replay_window_seconds": 0}}, "window has closed"),
        ({}, {"account": {"clock_skew_seconds": -3600}}, "window has closed"),
        ({"hold": "Look."}, {}, "It is held. Look."),
        ({}, {"disputed": True}, "It is held."),
        ({"restore_hold": "Restored."}, {}, "must release"),
        ({"attempt_deadline": NOW + MINUTE}, {}, "in flight"),
        ({}, PAUSED, "paused"),
        ({}, {"captured_minor": 999}, "fits the payment only if"),
        ({}, {"settings": {"base_url": "https://acme.tes"}}, "address has changed"),
    ],
)
def test_a_page_gives_the_reason_for_which_a_replay_is_refused(fields, facts, why):
    ours = refund("unknown", **fields)
    on_the_page = why_no_replay(Payment(ours, **facts), ours, sent_to=URL, now=NOW)
    assert why in on_the_page
    assert decide(ours, by_operator=True, **facts) == LookUpLater(on_the_page)


@pytest.mark.parametrize(
    ("seconds_ago", "rechecks", "by_operator", "action"),
    [
        (1, 1, False, LookUpLater(rechecks=0)),
        (1, 2, False, LookUpLater(rechecks=1)),
        (1, 1, True, Replay(NOW + HOUR)),
        (5, 1, False, Replay(NOW + HOUR)),
        (0, 0, False, Replay(NOW + HOUR)),  # Its deadline has just passed.
        (-600, 1, False, Replay(NOW + HOUR)),  # The clock has gone back.
    ],
)
def test_a_quick_lookup_brings_no_replay_forward(seconds_ago, rechecks, by_operator, action):
    ours = refund("unknown", quiet_since=NOW - seconds_ago * SECOND, rechecks=rechecks)
    assert decide(ours, by_operator=by_operator) == action


def test_a_replay_needs_a_lookup_that_began_after_the_last_attempt_ended():
    ours = refund("unknown", quiet_since=NOW)
    assert decide(ours, lookup=replace(READ, asked_at=NOW - SECOND)) == LookUpLater()
    assert decide(ours) == Replay(NOW + HOUR)


def test_a_refund_whose_earlier_try_used_up_the_payment_is_held_and_not_failed():
    first = refund("succeeded", 10000, reference="r")
    second = refund("approved", 10000, reference="r", generation=2)
    action = decide(second, first, provider_refund(first))
    assert isinstance(action, Hold)
    assert "Another try" in action.why


def test_one_refund_of_a_payment_is_in_flight_at_a_time():
    ours, other = refund(), refund("sending", 500, attempt_deadline=NOW + MINUTE)
    assert decide(ours, other) == LookUpLater("Another refund of this payment is being sent.")


def test_a_window_starts_on_the_clock_that_is_behind_and_cannot_be_lengthened_later():
    assert sending.window_from(Payment(account={"clock_skew_seconds": 3600}), NOW) == (
        NOW - HOUR,
        NOW,
    )
    longer = Payment(settings={"replay_window_seconds": 86400}, account={"clock_skew_seconds": 600})
    assert sending.window_closes_at(longer, refund("unknown")) == NOW + HOUR


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    state=st.sampled_from([*State, *[State.APPROVED, State.UNKNOWN] * 6]),
    amount=st.integers(1, 6000),
    others=st.lists(
        st.tuples(
            st.sampled_from(["unknown", "pending", "succeeded", "failed"]), st.integers(1, 9000)
        ),
        max_size=3,
    ),
    minutes_left=st.integers(-2, 9),
    lookup=st.sampled_from([READ, READ, READ, STALE, DOWN, MISSING]),
    by_operator=st.booleans(),
)
def test_money_moves_only_after_a_fresh_read_and_within_the_payment(
    state, amount, others, minutes_left, lookup, by_operator
):
    ours = refund(state, amount, replay_until=NOW + minutes_left * MINUTE)
    beside = [refund(*other) for other in others]
    shown = [provider_refund(each, each.state) for each in beside if each.state != "unknown"]
    action = decide(ours, *beside, *shown, lookup=lookup, by_operator=by_operator)
    if isinstance(action, Send | Replay):
        assert lookup is READ
        assert state in (["approved"] if isinstance(action, Send) else ["unknown", "pending"])
        assert isinstance(action, Send) or minutes_left > 0
        taken = sum(each.amount_minor for each in beside if each.state != "failed")
        assert state == "pending" or taken + amount <= 10000
    assert state == "approved" or not isinstance(action, Fail)
