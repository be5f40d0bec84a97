"""Replacing, repeating a request, restores, and what each person is offered."""

from datetime import timedelta
from uuid import uuid4

import pytest

from refunds.domain import decisions, restores
from refunds.domain.actions import History, available_actions
from refunds.domain.errors import Conflict
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.domain.rights import Role
from refunds.domain.states import State
from refunds.models import User
from tests.domain.rows import NOW, Payment, adjustment, case, provider_refund, refund

IN_WINDOW = {"replay_until": NOW + timedelta(hours=1), "approvals_given": 1}
DISPUTED = {"hold": "Disputed.", "concerns": {"dispute:": "Disputed."}}
MISMATCHED = {"hold": "Mismatch.", "concerns": {"mismatch:1": "Mismatch."}}


def offered(payment, subject, *roles, **history):
    history = History(sent_to="https://acme.test/refunds", **history)
    user = User(pk=1, roles=list(roles))
    actions, best = available_actions(payment, subject, user, history, now=NOW)
    return {name for name, why_not in actions.items() if why_not is None}, best


@pytest.mark.parametrize(
    ("state", "fields", "history", "names", "best"),
    [
        ("awaiting_approval", {}, {"adds_approval": True}, "approve reject cancel", "approve"),
        ("awaiting_approval", {}, {}, "reject cancel", "approve"),
        ("approved", {}, {}, "cancel", None),
        ("approved", DISPUTED, {}, "release cancel", "release"),
        ("approved", MISMATCHED, {}, "cancel", "cancel"),
        ("sending", IN_WINDOW, {}, "", None),
        ("unknown", IN_WINDOW, {}, "replay finding", "lookup"),
        ("unknown", IN_WINDOW, {"lookup_missed": True}, "replay finding", "replay"),
        ("unknown", IN_WINDOW, {"finding_is_waiting": True}, "replay finding", None),
        ("unknown", {"replay_until": NOW}, {"lookup_missed": True}, "finding", "finding"),
        ("succeeded", {}, {}, "", None),
        ("failed", {}, {}, "replace", "replace"),
        ("failed", {"restore_hold": "Restored."}, {}, "release", "release"),
    ],
)
def test_what_someone_with_every_role_is_offered(state, fields, history, names, best):
    subject = refund(state, **fields)
    expected = ({"lookup", *names.split()}, best)
    assert offered(Payment(subject), subject, *Role, **history) == expected


def test_no_replay_is_advised_while_another_refund_of_the_payment_is_being_sent():
    subject = refund("unknown", **IN_WINDOW)
    other = refund("sending", 5, attempt_deadline=NOW + timedelta(seconds=30))
    found = offered(Payment(subject, other), subject, Role.OPERATOR, lookup_missed=True)
    assert found == ({"lookup", "finding"}, "lookup")


@pytest.mark.parametrize("state", list(State))
def test_an_auditor_and_another_requester_are_offered_nothing(state):
    subject = refund(state, requested_by_id=2, **IN_WINDOW, **DISPUTED)
    roles = (Role.AUDITOR, Role.REQUESTER)
    assert offered(Payment(subject), subject, *roles, adds_approval=True)[0] == set()


@pytest.mark.parametrize("party", ["requested_by_id", "on_behalf_of_id"])
def test_replacing_makes_nobody_their_own_approver(party):
    old = refund("cancelled", reference="a", **{party: 1})
    new = refund("awaiting_approval", reference="a", generation=2, requested_by_id=2)
    names, _ = offered(Payment(old, new), new, Role.APPROVER, adds_approval=True)
    assert names == {"reject", "cancel"}


@pytest.mark.parametrize("earlier", list(State))
@pytest.mark.parametrize("latest", list(State))
def test_a_refund_is_replaceable_only_when_every_generation_came_to_nothing(earlier, latest):
    old, new = refund(earlier, reference="a"), refund(latest, reference="a", generation=2)
    has_ended = {earlier, latest} <= {"failed", "rejected", "cancelled"}
    assert (decisions.why_not_replaceable(Payment(old, new), new) is None) == has_ended
    assert decisions.why_not_replaceable(Payment(old, new), old)


@pytest.mark.parametrize(("closed_at", "why"), [(None, "is waiting"), (NOW, "was closed")])
def test_a_refund_that_people_settled_is_not_replaceable(closed_at, why):
    old = refund("failed", approved_at=NOW, attempts_made=1)
    closing = {"closed_by_id": 1, "resolution": "not_owed", "closed_at": closed_at}
    waivers = [adjustment(old)] if closed_at else []  # Closing the case is what waives the debt.
    payment = Payment(old, case("failed", refund_id=old.id, **closing), *waivers)
    assert why in decisions.why_not_replaceable(payment, old)


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"account": "other"}, "the account shop"),
        ({"payment": "pay_2"}, "the payment pay_1"),
        ({"money": Money(999, "USD")}, "the amount 10.00 USD"),
        ({"provider_options": {"party": "x"}}, "other provider options"),
    ],
)
def test_a_reference_takes_only_the_same_request_again(change, difference):
    stored = refund(reference="a", account_id="shop", payment_reference="pay_1", payment_id=uuid4())
    same = {"reference": "a", "account": "shop", "payment": "pay_1", "money": stored.money}
    decisions.require_same_request(make_intent(reason="Other words", **same), [stored])
    with pytest.raises(Conflict, match=difference):
        decisions.require_same_request(make_intent(reason="Return", **same | change), [stored])


@pytest.mark.parametrize(
    ("state", "is_owed", "expected"),
    [
        ("awaiting_approval", False, True),
        ("unknown", False, True),
        ("succeeded", False, False),
        ("cancelled", False, False),
        ("failed", False, False),
        ("failed", True, True),
    ],
)
def test_a_restore_holds_whatever_could_still_be_paid(state, is_owed, expected):
    subject = refund(state)
    its_case = case("failed", refund_id=subject.id, closed_at=None if is_owed else NOW)
    assert restores.is_unsettled(Payment(subject, its_case), subject) == expected


@pytest.mark.parametrize(
    ("state", "restored_at", "was_lost", "was_released", "expected"),
    [
        ("awaiting_approval", None, False, False, False),
        ("awaiting_approval", NOW, False, False, True),
        ("awaiting_approval", None, True, False, True),
        ("awaiting_approval", NOW, True, True, False),
        ("succeeded", NOW, True, False, False),
    ],
)
def test_a_request_after_a_restore(state, restored_at, was_lost, was_released, expected):
    subject = refund(state)
    made = [provider_refund(subject)] if state == "succeeded" else []
    payment = Payment(subject, *made, account={"restored_at": restored_at})
    past = {"was_lost": was_lost, "was_released": was_released}
    assert restores.request_needs_release(payment, subject, **past) == expected
