"""A replacement that names another payment or account."""

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import Conflict, NotAllowed
from refunds.services import approving, lookups, requesting
from tests.support import restores


def correct(desk, refund, actor=None, **changes):
    actor = actor or desk.cast.operator
    return requesting.replace_refund(refund_id=refund.pk, actor=actor, **changes).refund


def cancel(desk, refund):
    return approving.cancel_refund(refund_id=refund.pk, actor=desk.cast.operator)


def made(provider):
    return [(each.payment_id, each.marker) for each in provider.all_refunds()]


def test_a_mistyped_payment_is_corrected_under_the_same_reference(desk):
    wrong, payment = desk.sent(payment="pi_mistyped"), desk.payment()
    assert (wrong.state, desk.open_cases()) == ("failed", ["failed"])

    right = correct(desk, wrong, payment=payment)
    desk.approve(right)
    desk.work()

    assert made(desk.provider) == [(payment, f"{wrong.stem}-2")]
    assert desk.open_cases() == []
    assert correct(desk, wrong, payment=payment) == right
    for name in ("pi_mistyped", payment):
        assert desk.request(reference=wrong.reference, payment=name) == right
    assert list(find_breaches()) == []


def test_a_refused_refund_is_corrected_to_another_account(desk):
    paypal = desk.simulator.provider("paypal")
    desk.add_account("paypal", paypal)
    wrong, payment = desk.sent(fault="already_refunded"), paypal.add_payment(250_00)

    desk.approve(correct(desk, wrong, account="paypal", payment=payment))
    desk.work()

    assert (made(desk.provider), made(paypal)) == ([], [(payment, f"{wrong.stem}-2")])
    assert desk.open_cases() == []
    assert list(find_breaches()) == []


def test_a_refund_that_the_provider_took_keeps_its_payment(desk):
    returned = desk.sent(fault="fail_at_once")
    second = cancel(desk, correct(desk, returned))

    with pytest.raises(Conflict, match="Try 1 was not definitely refused"):
        correct(desk, second, payment=desk.payment())


def test_a_correction_needs_a_person_whatever_the_tier(desk):
    tier = {"currency": "USD", "up_to": "200.00", "approvers": 0, "daily_total": "900.00"}
    desk.configure(approval={"tiers": [tier]})
    wrong = desk.request()
    desk.provider.inject("already_refunded")
    desk.work()
    desk.work()
    assert (desk.state(wrong), wrong.approvals_needed) == ("failed", 0)

    right = correct(desk, wrong, payment=desk.payment())
    desk.work()

    assert desk.state(right) == "awaiting_approval"
    assert wrong.payment_reference in right.concerns["corrected:"]


def test_requesters_approvers_and_refusals_follow_the_reference(desk):
    tiers = [{"currency": "USD", "up_to": "50.00", "approvers": 1}]
    desk.configure(approval={"tiers": [*tiers, {"currency": "USD", "approvers": 2}]})
    wrong = desk.request(on_behalf_of="approver")
    other = desk.request("5.00", payment=wrong.payment_reference)
    approving.reject_refund(refund_id=other.pk, actor=desk.cast.second_approver, note="Fraud")
    desk.cast.second_approver.roles.append("operator")
    second = correct(desk, cancel(desk, wrong), desk.cast.second_approver)

    small = desk.intent("10.00")
    right = correct(desk, cancel(desk, second), payment=small.payment, money=small.money)

    assert right.approvals_needed == 2
    assert any("Fraud" in sentence for sentence in right.concerns.values())
    for person in (desk.cast.approver, desk.cast.second_approver):
        with pytest.raises(NotAllowed, match="requested by you or for you"):
            desk.approve(right, person)


def test_a_cancelled_correction_brings_the_case_back(desk):
    right = correct(desk, desk.sent(fault="already_refunded"), payment=desk.payment())

    cancel(desk, right)

    assert desk.open_cases() == desk.open_cases(right) == ["failed"]
    assert list(find_breaches()) == []


def _refused_and_yet_made(desk, wrong):
    desk.provider.add_outside_refund(wrong.payment_reference, wrong.amount_minor, marker=wrong.key)
    lookups.look_up(refund_id=wrong.pk, actor=desk.cast.operator)


def test_a_late_original_on_the_old_payment_holds_the_correction(desk):
    wrong = desk.sent(fault="already_refunded")
    right = desk.approve(correct(desk, wrong, payment=desk.payment()))

    _refused_and_yet_made(desk, wrong)
    desk.work()

    assert desk.at_provider(right) == []
    with pytest.raises(Conflict, match="made on another payment"):
        approving.release_refund(refund_id=right.pk, actor=desk.cast.approver)


def test_a_late_original_after_the_correction_was_paid_is_a_duplicate(desk):
    wrong = desk.sent(fault="already_refunded")
    desk.approve(correct(desk, wrong, payment=desk.payment()))
    desk.work()

    _refused_and_yet_made(desk, wrong)

    assert desk.open_cases() == ["account", "duplicate"]
    assert list(find_breaches()) == []


@pytest.mark.parametrize("again", ["the same payment", "the old payment", "a third payment"])
def test_a_restored_desk_knows_a_correction_that_it_forgot(desk, again):
    wrong, payment = desk.sent(fault="already_refunded"), desk.payment()
    restores.forget(
        desk, lambda: (desk.approve(correct(desk, wrong, payment=payment)), desk.work())
    )
    lookups.look_up_payment(
        account=desk.account, payment_id=payment, options={}
    )  # As a sweep does.
    restores.end_the_wait(desk)
    restores.release_all(desk)

    named = {"the same payment": payment, "the old payment": None}.get(again, desk.payment())
    second = desk.approve(correct(desk, wrong, payment=named))
    desk.work()

    assert made(desk.provider) == [(payment, f"{wrong.stem}-2")]
    assert (desk.state(second) == "succeeded") == (named == payment)
    assert ("on another payment" in second.hold) == (named != payment)
