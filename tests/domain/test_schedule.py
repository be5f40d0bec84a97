from datetime import timedelta

import pytest

from refunds.domain import circuit_breaker
from refunds.domain.evidence import AccountFault, Outcome, Reply
from refunds.domain.schedule import Work, due_at, may_look_up_early, next_check_at, work_allowed
from tests.domain.rows import NOW, Account, Payment, refund

SOON = NOW + timedelta(minutes=1)


@pytest.mark.parametrize(
    ("state", "fields", "has_lookup", "seconds"),
    [
        ("unknown", {}, True, 5),
        ("unknown", {"rechecks": 99}, True, 21600),
        ("unknown", {"replay_until": SOON}, False, 5),
        ("unknown", {"replay_until": NOW}, False, None),
        ("sending", {"attempt_deadline": NOW + timedelta(seconds=35)}, True, 1),
        ("sending", {"attempt_deadline": NOW + timedelta(seconds=27)}, True, 8),
        ("sending", {"attempt_deadline": SOON}, False, None),
        ("pending", {}, False, 3 * 86400),
        ("succeeded", {}, True, None),
        ("succeeded", {"follow_until": SOON}, True, 5),
    ],
)
def test_when_a_refund_is_next_checked(state, fields, has_lookup, seconds):
    ours = refund(state, key="00-1", **fields)
    at = next_check_at(Payment(ours, capabilities={"has_lookup": has_lookup}), ours, now=NOW)
    assert at == (seconds and NOW + timedelta(seconds=seconds))


@pytest.mark.parametrize(
    ("state", "deadline", "facts", "may"),
    [
        ("sending", SOON, {}, True),
        ("unknown", SOON, {}, True),
        ("pending", SOON, {}, True),
        ("sending", SOON, {"account": {"may_send": False}}, True),
        ("succeeded", SOON, {}, False),
        ("unknown", None, {}, False),
        ("sending", SOON, {"capabilities": {"has_lookup": False}}, False),
        ("sending", SOON, {"account": {"calm_until": SOON}}, False),
        ("sending", SOON, {"account": {"merchant_problem": "Another merchant."}}, False),
    ],
)
def test_which_open_attempts_are_looked_up_early(state, deadline, facts, may):
    ours = refund(state, attempt_deadline=deadline)
    assert may_look_up_early(Payment(ours, **facts), ours, now=NOW) == may


@pytest.mark.parametrize(
    ("scheduled", "due"), [(None, SOON), (NOW, NOW), (SOON + timedelta(seconds=1), SOON)]
)
def test_an_open_attempt_is_due_by_its_deadline(scheduled, due):
    assert due_at(refund("sending", attempt_deadline=SOON, next_action_at=scheduled)) == due


@pytest.mark.parametrize(
    ("account", "barred"),
    [
        ({}, set()),
        ({"may_send": False}, {Work.SEND, Work.SEND_BATCH}),
        ({"send_trouble": "outage", "probe_at": SOON}, {Work.SEND, Work.SEND_BATCH}),
        ({"calm_until": SOON}, set(Work) - {Work.EXPIRE}),
        ({"merchant_problem": "Another merchant."}, set(Work) - {Work.EXPIRE}),
    ],
)
def test_what_an_account_may_not_do(account, barred):
    assert set(Work) - set(work_allowed(Account(**account), now=NOW)) == barred


@pytest.mark.parametrize(
    ("reply", "on_a_send", "on_a_replay"),
    [
        (Reply(outcome=Outcome.REFUSED), False, False),
        (Reply(outcome=Outcome.NOT_SENT, http_status=429), False, False),
        (Reply(outcome=Outcome.UNKNOWN), True, False),
        (Reply(outcome=Outcome.REFUSED, fault=AccountFault.BALANCE), True, True),
    ],
)
def test_which_replies_count_against_the_account(reply, on_a_send, on_a_replay):
    assert circuit_breaker.counts_as_failure(reply, is_replay=False) == on_a_send
    assert circuit_breaker.counts_as_failure(reply, is_replay=True) == on_a_replay


@pytest.mark.parametrize(
    ("outcome", "fault", "failures", "seconds"),
    [
        (Outcome.UNKNOWN, None, 4, None),
        (Outcome.UNKNOWN, None, 5, 10),
        (Outcome.UNKNOWN, None, 99, 600),
        (Outcome.NOT_SENT, None, 99, 5),
        (Outcome.NOT_SENT, AccountFault.CREDENTIALS, 1, 5),
    ],
)
def test_probes_that_could_move_money_grow_rare(outcome, fault, failures, seconds):
    reply = Reply(outcome=outcome, fault=fault)
    assert circuit_breaker.seconds_to_probe(reply, failures=failures, harmless_wait=5) == seconds
