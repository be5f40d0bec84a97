"""An account is one merchant, under one name."""

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reconciliation import processing
from reconciliation.verify.invariants import find_breaches
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.jobs import TIME_BOX
from refunds.models import Account, Case, ProviderRefund
from refunds.services import accounts, cases, merchants
from tests.support.books import movements
from tests.support.observing import observe


def account_case(name):
    return Case.objects.get(account=name, kind="account", closed_at=None).summary


def use_key_of(desk, provider):
    desk.add_account(desk.account, provider)


def test_f42_a_second_name_for_a_merchant_is_stopped(each_desk):
    desk = each_desk
    first = desk.sent()
    desk.clock.advance(seconds=1)
    desk.add_account("again", desk.provider)
    second = desk.approved(account="again")

    desk.work(hours=1)
    processing.drain("again", time_box=TIME_BOX)

    assert (len(desk.at_provider(first)), desk.at_provider(second)) == (1, [])
    assert f"is already the account {desk.account}" in account_case("again")
    assert not ProviderRefund.objects.filter(account="again").exists()
    assert Account.objects.get(pk=desk.account).may_send
    with pytest.raises(CommandError, match="do not work: again"):
        call_command("check_accounts")


def test_a_check_takes_the_same_queries_however_many_accounts_there_are(desk):
    def queries_to_check(name):
        desk.add_account(name, desk.simulator.provider("stripe", name))
        with CaptureQueriesContext(connection) as queries:
            merchants.check_merchant(name)
        assert Account.objects.get(pk=name).is_merchant_confirmed
        return len(queries)

    assert len({queries_to_check(f"shop-{number}") for number in range(4)}) == 1


def test_f42_two_new_names_are_told_apart_before_any_worker_runs(desk):
    desk.add_account("zagain", desk.provider)

    with pytest.raises(CommandError, match="do not work: zagain"):
        call_command("check_accounts")


def test_f42_the_name_that_sends_keeps_the_merchant_though_it_is_checked_last(desk):
    desk.configure_account(mode="watch")
    desk.add_account("sender", desk.provider)
    refund = desk.approved(account="sender")

    desk.work()

    assert len(desk.at_provider(refund)) == 1
    assert "is already the account sender" in account_case(desk.account)


def test_f43_another_merchants_key_stops_the_account_and_fails_nothing(each_desk):
    desk = each_desk
    desk.sent()
    backlog = [desk.approved() for _ in range(3)]
    stranger = desk.simulator.provider(desk.account, "stranger")

    use_key_of(desk, stranger)
    desk.work(minutes=1)

    assert [desk.state(refund) for refund in backlog] == ["approved"] * 3
    assert "Put the old settings back" in account_case(desk.account)
    assert stranger.requests("send") == []

    use_key_of(desk, desk.provider)
    desk.work(minutes=1)

    assert [len(desk.at_provider(refund)) for refund in backlog] == [1] * 3
    assert "account" not in desk.open_cases()


def test_f43_a_wrong_first_key_can_be_put_right(desk):
    use_key_of(desk, desk.simulator.provider("stripe", "stranger"))
    desk.work()
    use_key_of(desk, desk.provider)
    desk.work()

    assert len(desk.at_provider(desk.sent())) == 1


def test_f43_a_key_that_may_not_say_whose_it_is_stops_at_a_payment_that_has_vanished(desk):
    backlog = [desk.approved() for _ in range(3)]
    stranger = desk.simulator.provider("stripe", "stranger")
    stranger.hide_merchant()

    use_key_of(desk, stranger)
    desk.work(minutes=1)

    assert [desk.state(refund) for refund in backlog] == ["approved"] * 3
    assert "another merchant" in account_case("stripe")

    use_key_of(desk, desk.provider)
    accounts.resume_account(name="stripe", actor=desk.cast.operator)
    desk.work(minutes=10)

    assert [len(desk.at_provider(refund)) for refund in backlog] == [1] * 3


@pytest.mark.parametrize(("is_hidden", "is_paused"), [(True, True), (False, False)])
def test_f43_a_run_of_missing_payments_stops_only_an_unconfirmed_key(desk, is_hidden, is_paused):
    desk.provider.hide_merchant(is_hidden)
    for number in range(5):
        desk.request(payment=f"pi_mistyped{number}")

    desk.work()

    assert Account.objects.get().paused == is_paused


@pytest.mark.parametrize("outside_first", [False, True])
def test_f44_one_provider_refund_is_booked_once_across_accounts(desk, outside_first):
    desk.provider.hide_merchant()
    desk.add_account("again", desk.provider)
    refund = desk.sent(fault="lost_reply" if outside_first else None)
    [made] = desk.at_provider(refund)
    unmarked = ObservedRefund(
        id=made.id, payment_id=made.payment_id, money=refund.money, status=Status.SUCCEEDED
    )
    observe(account="again", source=Source.REPORT, asked_at=desk.clock.now(), refunds=[unmarked])
    case = Case.objects.get(account="again", kind="outside_refund")

    cases.close_case(case_id=case.pk, actor=desk.cast.operator, note="Seen in the dashboard")
    desk.work(minutes=1)

    signs = {"refund": 1, "reversal": -1}
    booked = sum(signs[each.kind] * each.amount_minor for each in movements())
    assert (desk.state(refund), booked) == ("succeeded", made.amount_minor)
    assert list(find_breaches()) == []
