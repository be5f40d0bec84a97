import pytest

from refunds.domain import risk
from refunds.domain.balance import balance_of
from refunds.domain.next_steps import step_of
from tests.domain.rows import Payment, adjustment, case, provider_refund, refund


def new_try(old, state, **fields):
    return refund(state, reference=old.reference, generation=2, **fields)


def part_paid(old):
    return [smaller := new_try(old, "succeeded", amount_minor=400), provider_refund(smaller)]


@pytest.mark.parametrize(
    ("more", "step"),
    [
        (lambda old: [], "failed"),
        (lambda old: [new_try(old, "awaiting_approval")], "approve_new_try"),
        (lambda old: [new_try(old, "rejected")], "failed"),
        (part_paid, "underpaid"),
        (lambda old: [adjustment(old, confirmed_at=None)], "confirm_adjustment"),
        (lambda old: [adjustment(old, amount_minor=1)], "failed"),
        (lambda old: [provider_refund(old, "failed", provider_status="soft")], "await_repair"),
    ],
)
def test_the_step_of_a_failed_refund(more, step):
    old = refund("failed")
    payment = Payment(old, *more(old), capabilities={"repairable_failures": ("soft",)})
    assert step_of(payment, case("failed", refund_id=old.id), balance_of(payment, old)) == step


def test_a_request_that_made_no_debt_is_to_be_corrected():
    payment = Payment(mistake := refund("failed", is_owed=False))
    its_case = case("failed", refund_id=mistake.id)
    assert step_of(payment, its_case, balance_of(payment, mistake)) == "correct"


@pytest.mark.parametrize(
    ("kind", "step"),
    [("late_failure", "outside_failed"), ("overdue", "outside_pending"), ("dispute", "dispute")],
)
def test_the_step_of_an_outside_refund(kind, step):
    row = provider_refund()
    assert step_of(Payment(row), case(kind, provider_refund_id=row.id), None) == step


@pytest.mark.parametrize(
    ("kinds", "own"),
    [
        (["unknown"], [1000]),
        (["held", "outside_refund"], [1000, 1000]),
        (["unknown", "held"], [None, None]),
        (["outside_refund", "dispute"], [None, None]),
    ],
)
def test_a_case_has_a_risk_of_its_own_unless_another_may_count_its_money(kinds, own):
    payment = Payment(ours := refund("unknown"))
    cases = [case(kind, refund_id=ours.id, amount_minor=1000, currency="USD") for kind in kinds]
    facts = [risk.facts_of(payment, each, balance_of(payment, ours)) for each in cases]
    assert [risk.own_risk(payment, each, facts) for each in facts] == own
