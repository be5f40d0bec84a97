import random
from datetime import timedelta

import pytest

from refunds.admin import cases, refund_actions
from refunds.domain import case_rules
from refunds.domain.cases import KINDS, CaseKind, SyncHeading
from refunds.domain.next_steps import QUEUE_GROUPS
from refunds.domain.queue_groups import Step
from refunds.domain.states import State
from tests.domain.rows import NOW, Payment, adjustment, case, provider_refund, refund

LATER = NOW + timedelta(days=4)
SHARED = {"mode": "shared"}


def kinds(payment, now=NOW):
    return sorted(kind for kind, _ in case_rules.cases_due(payment, now=now))


def review(payment, now=NOW):
    """What the store does with the rules' answers."""
    due = case_rules.cases_due(payment, now=now)
    for each in payment.cases:
        if each.is_open and (spec := due.pop((each.kind, each.subject), None)):
            each.summary = spec.summary
        elif each.is_open and (why := case_rules.why_ended(payment, each)):
            each.closed_at, each.closing_note = now, why
    payment.cases += [
        case(
            spec.kind,
            subject=spec.subject,
            summary=spec.summary,
            refund_id=spec.refund and spec.refund.id,
            provider_refund_id=spec.provider_refund and spec.provider_refund.id,
            amount_minor=spec.money.minor,
            currency=spec.money.currency,
            opened_at=now,
        )
        for spec in due.values()
    ]


def test_every_kind_and_step_has_its_own_place_in_the_queue():
    assert set(QUEUE_GROUPS) == {*CaseKind, *Step}
    assert len({group.urgency for group in QUEUE_GROUPS.values()}) == len(QUEUE_GROUPS)
    offered = {action.name for action in [*cases.ACTIONS, *refund_actions.ACTIONS]}
    assert {name for group in QUEUE_GROUPS.values() for name in group.actions} <= offered


@pytest.mark.parametrize("kind", CaseKind)
def test_a_kind_can_end_and_offers_closing_only_where_one_person_may(kind):
    row = KINDS[kind]
    is_ended_by_a_job = kind in ("account", "posting", "sweep", "report_fetch")
    assert row.by_hand or row.ends_by_itself or is_ended_by_a_job
    assert ("close" in row.actions) == bool(row.by_hand and row.by_hand.people == 1)


@pytest.mark.parametrize(
    ("state", "fields", "at_once", "days_later"),
    [
        ("awaiting_approval", {}, [], []),
        ("approved", {"approved_at": NOW}, [], ["overdue"]),
        ("approved", {"approved_at": NOW, "hold": "Disputed."}, ["held"], ["held"]),
        ("sending", {}, [], []),
        ("unknown", {}, ["unknown"], ["unknown"]),
        ("unknown", {"hold": "Disputed."}, ["held", "unknown"], ["held", "unknown"]),
        ("pending", {}, [], ["overdue"]),
        ("succeeded", {}, [], []),
        ("failed", {}, ["failed"], ["failed"]),
        ("failed", {"has_succeeded": True}, ["late_failure"], ["late_failure"]),
        ("rejected", {}, [], []),
        ("cancelled", {}, [], []),
    ],
)
def test_the_cases_of_one_refund(state, fields, at_once, days_later):
    ours = refund(state, **fields)
    payment = Payment(ours, *([provider_refund(ours)] if state == "succeeded" else []))
    assert (kinds(payment), kinds(payment, LATER)) == (at_once, days_later)


@pytest.mark.parametrize("state", State)
def test_a_customer_is_owed_until_a_replacement_is_approved(state):
    tries = refund("failed", reference="a"), refund(state, reference="a", generation=2)
    paid = [provider_refund(tries[1])] if state == "succeeded" else []
    is_owed = state in ("failed", "rejected", "cancelled", "awaiting_approval")
    assert kinds(Payment(*tries, *paid)).count("failed") == is_owed


def test_a_duplicate_ends_when_one_of_the_two_fails():
    ours = refund("succeeded")
    second = provider_refund(ours)
    payment = Payment(ours, provider_refund(ours), second)
    review(payment)
    second.status = "failed"
    review(payment)
    assert [(c.kind, c.closing_note) for c in payment.cases] == [
        ("duplicate", "Only one of them still stands.")
    ]


def test_a_refund_that_appears_after_its_write_off_is_a_duplicate():
    ours = refund("succeeded")
    written_off = case("failed", refund_id=ours.id, closed_at=NOW, closed_by_id=1)
    assert kinds(Payment(ours, provider_refund(ours), written_off, adjustment(ours))) == [
        "duplicate"
    ]


@pytest.mark.parametrize(("state", "expected"), [("sending", ["dispute"]), ("cancelled", [])])
def test_a_dispute_matters_only_if_money_may_have_left(state, expected):
    assert kinds(Payment(refund(state), disputed=True)) == expected


@pytest.mark.parametrize(
    ("history", "unpaid"),
    [
        ([("failed", 1000)], 1),
        ([("failed", 1000), ("succeeded", 1000)], 0),
        ([("succeeded", 500), ("failed", 1000)], 1),
        ([("failed", 1000), ("succeeded", 400)], 1),
        ([("failed", 1000), ("succeeded", 400), ("succeeded", 600)], 0),
        ([("failed", 1000), ("failed", 1000)], 1),
        ([("failed", 1000), ("failed", 700), ("succeeded", 1000)], 1),
    ],
)
def test_an_outside_failure_is_owed_until_later_refunds_make_it_up(history, unpaid):
    rows = [
        provider_refund(
            status=status, amount_minor=minor, is_swept=True, created_at=NOW + timedelta(hours=n)
        )
        for n, (status, minor) in enumerate(history)
    ]
    assert kinds(Payment(*rows, account=SHARED)) == ["failed"] * unpaid


@pytest.mark.parametrize("mode", ["sole", "shared"])
def test_the_records_tell_a_suspected_double_as_its_summary_does(mode):
    """Refunds come and fail at random. A case ends, and is listed, as its last words suggest."""
    ended = 0
    for seed in range(300):
        chance, payment = random.Random(seed), Payment(account={"mode": mode})
        for minute in range(10):
            now = NOW + timedelta(minutes=minute)
            _change_something(payment, chance, now)
            review(payment, now)
            due = case_rules.cases_due(payment, now=now)
            for each in payment.cases:
                if each.kind != "outside_refund" or each.closed_at not in (None, now):
                    continue
                says_double = each.summary.startswith("Suspected double")
                is_due = (each.kind, each.subject) in due
                assert each.is_open == (is_due or not says_double), seed
                heading = case_rules.sync_heading(payment, each)
                assert (heading == SyncHeading.DOUBLE) == says_double, seed
                ended += not each.is_open
    assert ended > 100


def _change_something(payment, chance, now):
    live = [row for row in payment.provider_refunds if row.is_live]
    if live and chance.random() < 0.45:
        row = chance.choice(live)
        row.status, row.learned_at = "failed", now
        for ours in payment.refunds:
            if ours.id == row.refund_id:
                ours.state, ours.state_since = "failed", now
        return
    ours, minor = None, chance.choice([1000, 1000, 500])
    if chance.random() < 0.3:
        ours = refund("succeeded", minor, first_sent_at=now, state_since=now)
        payment.refunds.append(ours)
    payment.provider_refunds.append(
        provider_refund(ours, amount_minor=minor, is_recent=True, created_at=now, learned_at=now)
    )
