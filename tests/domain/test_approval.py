"""Tiers, automatic approval, concerns and holds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refunds.domain import approval, concerns
from refunds.domain.concerns import Concern
from refunds.domain.money import Money
from refunds.domain.rows import Tier
from refunds.domain.states import State
from tests.domain.rows import NOW, Payment, case, provider_refund, refund

TIERS = (
    Tier(currency="USD", up_to="20.00", approvers=0, daily_total="50.00"),
    Tier(currency="USD", up_to="60.00", approvers=1),
    Tier(currency="USD", up_to="90.00", approvers=2),
    Tier(currency="EUR", approvers=3),
)
seeded = settings(derandomize=True, max_examples=100, deadline=None)


def kinds(payment, subject):
    return {token.partition(":")[0] for token, _ in concerns.find(payment, subject)}


@pytest.mark.parametrize(
    ("tiers", "total", "approvers"),
    [
        (TIERS, Money(2000, "USD"), 0),
        (TIERS, Money(2001, "USD"), 1),
        (TIERS, Money(9001, "USD"), 2),
        (TIERS, Money(1, "GBP"), 3),
        (TIERS[:1], Money(2001, "USD"), 1),
        ((), Money(1, "USD"), 1),
    ],
)
def test_the_first_tier_that_fits_or_else_the_strictest(tiers, total, approvers):
    assert approval.tier_for(tiers, total).approvers == approvers


@seeded
@given(st.lists(st.integers(1, 4000), min_size=1, max_size=6))
def test_splitting_a_refund_dodges_no_approver(amounts):
    parts = [refund("awaiting_approval", amount) for amount in amounts]
    whole = approval.tier_for(TIERS, Money(sum(amounts), "USD"))
    assert approval.tier_of(Payment(*parts, tiers=TIERS), parts[-1]) == whole


@pytest.mark.parametrize("count", ["least_approvals", "approvals_needed", "approvals_given"])
def test_a_smaller_replacement_needs_as_many_approvers(count):
    old = refund("cancelled", 9000, reference="a", **{count: 2})
    new = refund("awaiting_approval", 100, reference="a", generation=2)
    payment = Payment(old, new, tiers=TIERS)
    assert approval.approvals_needed(payment, new) == 2
    assert concerns.room_for_automatic_approval(payment, new) is None


@pytest.mark.parametrize(
    ("others", "record", "found", "is_automatic"),
    [
        ([], {}, set(), True),
        ([refund("succeeded", 500)], {}, set(), True),
        ([refund("cancelled")], {}, set(), True),
        ([refund("approved", 500)], {}, {Concern.ALSO_WAITING}, True),
        ([refund("succeeded")], {}, {Concern.LOOK_ALIKE}, False),
        ([refund("rejected", 5, rejected_by="ann")], {}, {Concern.REFUSED}, False),
        ([case("failed", resolution="not_owed")], {}, {Concern.REFUSED}, False),
        ([provider_refund()], {}, {Concern.OUTSIDE_REFUND}, False),
        ([provider_refund(status="failed")], {}, set(), True),
        ([], {"disputed": True}, {Concern.DISPUTE}, True),
        ([], {"unlisted_minor": 5}, {Concern.OUTSIDE_REFUND}, True),
        ([], {"choices": ["party"]}, {Concern.CHOICE}, False),
        ([], {"captured_minor": 999}, {Concern.DOES_NOT_FIT}, False),
        ([], {"currency": "EUR"}, {Concern.DOES_NOT_FIT}, False),
        ([], {"is_missing": True}, {Concern.DOES_NOT_FIT}, False),
        ([refund("unknown", 500)], {"captured_minor": 1499}, {Concern.TOO_MUCH_TOGETHER}, False),
    ],
)
def test_concerns_and_automatic_approval(others, record, found, is_automatic):
    subject = refund("awaiting_approval", 1000)
    payment = Payment(*others, subject, tiers=TIERS, **record)
    assert kinds(payment, subject) == found
    room = concerns.room_for_automatic_approval(payment, subject)
    assert room == (4000 if is_automatic else None)


def test_only_the_later_of_two_approved_look_alikes_is_flagged():
    first, second = refund(approved_at=NOW), refund(approved_at=NOW)
    payment = Payment(first, second, tiers=TIERS)
    assert (kinds(payment, first), kinds(payment, second)) == (set(), {Concern.LOOK_ALIKE})


@pytest.mark.parametrize("state", ["sending", "unknown"])
def test_another_generation_in_doubt_is_a_concern(state):
    old, new = refund(state, reference="a"), refund(reference="a", generation=2, approvals_given=1)
    assert kinds(Payment(old, new), new) == {Concern.OTHER_GENERATION}


@seeded
@given(
    given_=st.integers(0, 3),
    releases=st.lists(st.tuples(st.integers(1, 4), st.sets(st.sampled_from(list(Concern))))),
    concern=st.sampled_from(list(Concern)),
)
def test_a_hold_ends_only_when_enough_people_saw_a_releasable_concern(given_, releases, concern):
    subject = refund(approvals_given=given_, concerns={f"{concern}:": "Look."})
    for person, seen in releases:
        subject.accepted_by = concerns.with_acceptance(
            subject, person, concerns.ACCEPTED_BY_RELEASING, [f"{kind}:" for kind in seen]
        )
    saw_it = {person for person, seen in releases if concern in seen}
    is_lifted = concern in concerns.ACCEPTED_BY_RELEASING and len(saw_it) >= max(given_, 1)
    assert (concerns.why_hold(subject, subject.concerns) == "") == is_lifted


@seeded
@given(st.lists(st.sampled_from(list(State))), st.integers(0, 1))
def test_the_daily_total_counts_an_automatic_refund_once_while_it_may_be_paid(states, needed):
    subject = refund("approved", 700, approvals_needed=needed)
    total = 0 if needed else 700
    for state in states:
        before, subject.state = subject.state, state
        total += approval.daily_total_change(subject, state_before=before)
    assert total == (0 if needed or subject.state in ("failed", "rejected", "cancelled") else 700)
