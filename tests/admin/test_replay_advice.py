"""The queue's SQL, a refund's page and the service must agree on whether a replay is safe."""

import pytest

from refunds import configuration
from refunds.models import Account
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
