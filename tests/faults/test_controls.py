"""Each guard is switched off, from here alone, to show that the tests notice when it is gone."""

import itertools
from dataclasses import replace
from datetime import timedelta

import pytest

from refunds.domain import balance_cases, proof, sending, states
from refunds.domain.evidence import Outcome
from refunds.providers.stripe.adapter import StripeAdapter
from refunds.services import lookups
from refunds.store import attempts, moves, unit_of_work
from tests.faults import test_crashes as crashes
from tests.faults import test_lost_calls as lost_calls
from tests.faults import test_lost_sessions as lost_sessions
from tests.faults import test_races as races
from tests.faults.simulation.episode import Broken, is_about_people, play


def without_a_stable_key(monkeypatch):
    send, numbers = StripeAdapter.send, itertools.count()

    def send_under_a_new_key(adapter, request, **deadline):
        headers = request.headers | {"Idempotency-Key": f"key-{next(numbers)}"}
        return send(adapter, replace(request, headers=headers), **deadline)

    monkeypatch.setattr(StripeAdapter, "send", send_under_a_new_key)


def without_the_replay_window(monkeypatch):
    def never(payment, refund):
        return refund.first_sent_at and refund.first_sent_at + timedelta(days=10_000)

    monkeypatch.setattr(sending, "window_closes_at", never)


def without_the_check_before_sending(monkeypatch):
    read = lookups.read

    def read_blindly(claimed):
        reading = read(claimed)
        if claimed.state in states.UNSENT and reading.is_complete:
            return replace(reading, result=replace(reading.result, refunds=()))
        return reading

    monkeypatch.setattr(lookups, "read", read_blindly)


def without_lasting_doubt(monkeypatch):
    record_reply = attempts.record_reply

    def believe_any_refusal(unit_of_work, refund, open_attempt, reply):
        record_reply(unit_of_work, refund, open_attempt, reply)
        if reply.outcome == Outcome.REFUSED and refund.state == "unknown":
            moves.move(unit_of_work, refund, states.Trigger.FOUND_NOT_MADE, failure=reply.detail)

    monkeypatch.setattr(attempts, "record_reply", believe_any_refusal)


def without_forward_only_status(monkeypatch):
    monkeypatch.setattr(
        proof, "replaces_status", lambda known, new, **_: new.status != known.status
    )


def without_the_deadline_sweep(monkeypatch):
    def look_away(unit_of_work, refund):
        if refund.attempt_deadline and unit_of_work.now >= refund.attempt_deadline:
            refund.attempt_deadline = refund.next_action_at = None

    monkeypatch.setattr(attempts, "expire", look_away)


def without_the_wait_for_the_deadline(monkeypatch):
    expire = attempts.expire

    def take_the_worker_for_dead(unit, refund):
        if refund.attempt_deadline:
            refund.attempt_deadline = unit.now
        expire(unit, refund)

    monkeypatch.setattr(attempts, "expire", take_the_worker_for_dead)


def test_a_new_key_for_each_try_pays_twice(desk, monkeypatch):
    without_a_stable_key(monkeypatch)
    with pytest.raises(AssertionError, match="2 refunds at the provider"):
        lost_calls.test_f07_a_request_that_lands_after_its_replay_makes_nothing(desk)


def test_a_replay_past_the_window_pays_twice(desk, monkeypatch):
    without_the_replay_window(monkeypatch)
    with pytest.raises(AssertionError, match="2 refunds at the provider"):
        lost_calls.test_f08_a_refund_that_lookups_miss_is_not_made_again_past_the_window(desk)


def test_sending_unchecked_after_a_restore_pays_twice(desk, monkeypatch):
    without_the_check_before_sending(monkeypatch)
    with pytest.raises(AssertionError, match="2 refunds at the provider"):
        crashes.test_f26_after_a_restore_the_check_adopts_the_refund(desk, "nothing")


def test_believing_a_later_refusal_fails_a_refund_that_was_made(desk, monkeypatch):
    without_lasting_doubt(monkeypatch)
    with pytest.raises(AssertionError, match="a later refusal ended the doubt"):
        lost_calls.test_f10_a_refused_replay_says_nothing_of_the_first_attempt(desk, 400)


def test_without_the_payment_lock_more_is_sent_than_fits(desk, transactional_db, monkeypatch):
    without_the_payment_lock(monkeypatch)
    with pytest.raises(AssertionError, match="more was sent than the payment holds"):
        races.test_f19_only_what_fits_is_sent_and_an_unknown_amount_stays_reserved(
            desk, monkeypatch
        )


def without_the_payment_lock(monkeypatch):
    select = unit_of_work.UnitOfWork._select

    def unlocked(unit, model, condition, *values):
        return select(unit, model, condition.removesuffix(" FOR NO KEY UPDATE"), *values)

    monkeypatch.setattr(unit_of_work.UnitOfWork, "_select", unlocked)
    refunds_unlocked = unit_of_work._REFUNDS.partition("FOR NO KEY UPDATE")[0]
    monkeypatch.setattr(unit_of_work, "_REFUNDS", refunds_unlocked)


def test_taking_old_news_moves_a_state_back(desk, monkeypatch):
    without_forward_only_status(monkeypatch)
    with pytest.raises(AssertionError, match="old news moved the state back"):
        crashes.test_f23_a_late_first_reply_does_not_undo_a_later_failure(desk)


def test_without_the_deadline_sweep_a_refund_is_stuck_unseen(desk, monkeypatch):
    without_the_deadline_sweep(monkeypatch)
    with pytest.raises(AssertionError, match="stuck unseen"):
        crashes.test_f14_a_killed_workers_refund_is_unknown_and_then_recovered(
            desk, "after the call"
        )


def test_taking_a_lost_session_for_a_death_pays_twice(desk, monkeypatch):
    without_the_wait_for_the_deadline(monkeypatch)
    with pytest.raises(AssertionError, match="2 refunds at the provider"):
        lost_sessions.test_f15_a_worker_that_only_lost_its_session_goes_on_and_one_refund_is_sent(
            desk, "before its call"
        )


def test_the_simulation_sees_a_replay_that_does_not_wait(db, monkeypatch):
    without_the_wait_for_the_deadline(monkeypatch)
    with pytest.raises(Broken, match="two attempts may be in flight"):
        for seed in itertools.filterfalse(is_about_people, range(80)):
            play(seed)


def test_the_simulation_sees_a_missing_guard_and_names_its_seed(db, monkeypatch):
    without_the_deadline_sweep(monkeypatch)
    with pytest.raises(Broken, match=r"(?s)Nothing stuck unseen.*soak --seed \d+"):
        for seed in range(20):
            play(seed)


def test_the_simulation_sees_a_debt_that_a_smaller_replacement_hides(db, monkeypatch):
    still_owed = balance_cases._still_owed

    def covered_by_any_try(payment, balance, tries, closed):
        has_ended = all(each.state in states.REPLACEABLE for each in tries)
        return still_owed(payment, balance, tries, closed) if has_ended else ()

    monkeypatch.setattr(balance_cases, "_still_owed", covered_by_any_try)
    with pytest.raises(Broken, match=r"Owed until settled: .* it has no case"):
        for seed in filter(is_about_people, range(40)):
            play(seed)
