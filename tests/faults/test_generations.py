"""Failure points about findings, replacements and a payment's two names."""

import pytest

from refunds.domain.errors import Conflict
from refunds.models import Account, Case
from refunds.services import approving, cases, requesting
from tests.faults.matrix import (
    assert_promises_hold,
    can,
    claim_not_made,
    close_the_window,
    confirm,
    finish,
    hear,
    journal,
    providers,
)


def replace(desk, refund):
    return requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.operator).refund


def wrongly_found_not_made(desk):
    refund = desk.sent(fault="delayed_request")
    close_the_window(desk)
    desk.clock.advance(days=1)
    confirm(desk, claim_not_made(desk, refund))
    assert desk.state(refund) == "failed"
    return refund


def let_the_original_appear(desk):
    desk.provider.land_delayed()
    hear(desk)
    desk.work(days=1)


@providers()
def test_f25_an_unsent_replacement_is_held_when_the_original_appears(desk):
    first = wrongly_found_not_made(desk)
    second = desk.approve(replace(desk, first))

    let_the_original_appear(desk)

    assert (desk.state(first), desk.state(second)) == ("succeeded", "approved")
    assert desk.open_cases() == ["held"]
    with pytest.raises(Conflict, match="cannot be released"):
        approving.release_refund(refund_id=second.pk, actor=desk.cast.second_approver)
    assert [made.marker for made in desk.at_provider(first)] == [first.key]
    assert_promises_hold()


@providers()
def test_f25_a_sent_replacement_opens_a_duplicate_case_when_the_original_appears(desk):
    first = wrongly_found_not_made(desk)
    second = desk.approve(replace(desk, first))
    finish(desk, second)

    let_the_original_appear(desk)

    assert (desk.state(first), desk.state(second)) == ("succeeded", "succeeded")
    assert len(desk.at_provider(first)) == 2
    assert desk.open_cases() == ["account", "duplicate"]
    assert Account.objects.get().paused
    assert_promises_hold()


@providers()
@pytest.mark.parametrize("resolution", ["paid_another_way", "not_owed"])
def test_f25_an_original_that_appears_after_it_was_written_off_opens_a_case(desk, resolution):
    refund = wrongly_found_not_made(desk)
    for actor in (desk.cast.operator, desk.cast.second_operator):
        owed = Case.objects.get(kind="failed")
        cases.close_case(case_id=owed.pk, actor=actor, resolution=resolution)

    let_the_original_appear(desk)

    assert (desk.state(refund), desk.open_cases(refund)) == ("succeeded", ["duplicate"])
    assert_promises_hold()


@providers()
def test_f29_a_replacement_goes_under_its_own_key_and_adopts_no_failed_refund(desk):
    first = desk.sent(fault="fail_at_once")
    finish(desk, first)
    assert (desk.state(first), desk.open_cases()) == ("failed", ["failed"])

    second = desk.approve(replace(desk, first))
    finish(desk, second)

    made = {each.marker: each.status for each in desk.at_provider(first)}
    assert made == {first.key: "failed", second.key: "succeeded"}
    assert (desk.state(first), desk.state(second), desk.open_cases()) == ("failed", "succeeded", [])
    assert journal(first) + journal(second) == ([] if can(desk).keeps_own_ledger else ["refund"])
    assert_promises_hold()


@providers(has_lookup=True)
def test_f30_two_ids_of_one_payment_share_one_limit(desk):
    payment = desk.payment("250.00")
    first = desk.approved("150.00", payment=payment)
    desk.provider.inject("lost_request")
    desk.work()

    second = desk.request("150.00", payment=desk.provider.other_id(payment))
    desk.work()
    second.refresh_from_db()
    is_a_second_name = desk.provider.supports("second_id")  # Elsewhere it names no payment at all.

    if is_a_second_name:
        assert second.payment_id == first.payment_id
        assert f"look_alike:{first.pk}" in second.concerns
    desk.approve(second)
    desk.work()
    assert desk.provider.call_count("send") == 1
    finish(desk, first)
    assert [made.marker for made in desk.provider.refunds_for(payment)] == [first.key]
    assert desk.state(second) == "failed" or not is_a_second_name
    assert_promises_hold()


@providers(has_lookup=True)
def test_f31_confirming_not_made_looks_up_again_first(desk):
    desk.configure_account(replay_window_seconds=0)
    refund = desk.sent(fault="delayed_request")
    desk.work(hours=23)
    finding = claim_not_made(desk, refund)
    with pytest.raises(Conflict, match="too early"):
        confirm(desk, finding)
    desk.provider.land_delayed()
    desk.clock.advance(hours=2)

    desk.provider.inject("failing_lookup")
    with pytest.raises(Conflict, match="lookup failed"):
        confirm(desk, finding)
    with pytest.raises(Conflict, match="succeeded"):
        confirm(desk, finding)

    assert (desk.state(refund), len(desk.at_provider(refund))) == ("succeeded", 1)
    assert_promises_hold()


@providers(has_lookup=False)
def test_f31_with_no_lookup_not_made_waits_out_the_last_replay(desk):
    desk.provider.inject("lost_request", times="always")
    refund = desk.sent()
    desk.work(hours=20)
    finding = claim_not_made(desk, refund)
    desk.clock.advance(hours=68)  # Past the quiet period, but not Adyen's 3 days of report lag.

    with pytest.raises(Conflict, match="too early"):
        confirm(desk, finding)
    desk.clock.advance(hours=5)
    confirm(desk, finding)
    desk.provider.clear_faults()
    desk.work(days=1)

    assert (desk.state(refund), desk.at_provider(refund)) == ("failed", [])
    assert_promises_hold()
