"""The queue's SQL, a refund's page and the service must agree on whether a replay is safe."""

import pytest

from refunds import configuration
from refunds.models import Account, Refund
from refunds.services import accounts
from tests.admin.test_queue import steps


def move_the_account(desk):
    desk.configure_account(
        base_url=configuration.current().accounts[desk.account].base_url + "/moved"
    )


def fall_a_day_behind(desk):
    Account.objects.update(clock_skew_seconds=-86400)


@pytest.mark.parametrize(
    ("change", "why"),
    [(move_the_account, "address has changed"), (fall_a_day_behind, "window has closed")],
)
def test_no_page_advises_a_replay_that_will_never_be_allowed(make_desk, as_, change, why):
    desk = make_desk("fragment")
    refund, operator = desk.sent(fault="lost_request"), as_("operator")
    assert steps(operator) == {"replay": [refund.reference]}

    change(desk)

    assert steps(operator) == {"ask_provider": [refund.reference]}
    assert "Safe to retry" not in operator.get("index").words
    assert why in operator.get("refund", refund.pk).words


def pause(desk):
    accounts.pause_account(name=desk.account, actor=desk.cast.operator)


def hold(desk):
    Refund.objects.update(hold="It is disputed.")


def hold_after_restore(desk):
    Refund.objects.update(restore_hold="The database was restored.")


@pytest.mark.parametrize(
    ("block", "why"),
    [(pause, "is paused"), (hold, "It is held"), (hold_after_restore, "must release it first")],
)
def test_the_queue_offers_no_replay_while_the_service_would_refuse(make_desk, as_, block, why):
    desk = make_desk("fragment")
    refund, operator = desk.sent(fault="lost_request"), as_("operator")

    block(desk)

    assert steps(operator)["replay_blocked"] == [refund.reference]
    page = operator.get("index")
    assert 'value="replay"' not in page.text
    assert "Safe to retry" not in page.words
    assert "The replay window closes in" in page.words
    assert why in operator.post("replay", refund.pk).words
    assert desk.at_provider(refund) == []
