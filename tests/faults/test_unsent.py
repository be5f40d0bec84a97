"""An approved refund that is not being sent has a case or a visible reason, whatever the cause."""

import html
from datetime import timedelta

import pytest
from django.conf import settings
from django.test import Client

from refunds import clock, configuration
from refunds.models import Account, Case, Refund
from refunds.services import accounts, configuring
from refunds.tasks import review_overdue
from tests.api.support import Api
from tests.support.restores import end_the_wait, forget

CAUSES = []


def cause(said):
    """The function gives an approved refund, of which people must then be told `said`."""
    return lambda bring_about: CAUSES.append(
        pytest.param(bring_about, said, id=bring_about.__name__)
    )


@cause("watch mode")
def a_restart_in_watch_mode(desk):
    refund = desk.approved()
    desk.configure_account(mode="watch")
    return refund


@cause("watch mode")
def watch_mode_in_the_workers_config_alone(desk):
    refund = desk.approved()
    section = {**desk.provider.account_config(), "mode": "watch"}
    settings.DESK_CONFIG = configuration.parse({"accounts": {"stripe": section}})
    return refund


@cause("no longer in the config")
def an_account_removed_by_a_start_on_another_machine(desk):
    own = settings.DESK_CONFIG
    desk.configure(accounts={})
    settings.DESK_CONFIG = own
    return desk.approved()


@cause("Approved, but not sent yet")
def an_account_that_only_a_command_has_in_its_config(desk):
    workers, section = settings.DESK_CONFIG, desk.provider.account_config()
    settings.DESK_CONFIG = configuration.parse({"accounts": {"new": section}})
    configuring.add_new_accounts()
    refund = desk.approved(account="new")
    settings.DESK_CONFIG = workers
    return refund


@cause("restored")
def a_restore(desk):
    refund = desk.approved()
    accounts.pause_after_restore(backup_taken_at=desk.clock.now())
    return refund


@cause("restored")
def a_restore_whose_account_is_resumed(desk):
    refund = desk.approved()
    forget(desk)
    end_the_wait(desk)
    return refund


@cause("is already the account stripe")
def a_second_name_for_a_merchant(desk):
    desk.sent()
    desk.clock.advance(seconds=1)
    desk.add_account("again", desk.provider)
    return desk.approved(account="again")


@cause("Put the old settings back")
def another_merchants_key(desk):
    desk.sent()
    refund = desk.approved()
    desk.add_account("stripe", desk.simulator.provider("stripe", "stranger"))
    return refund


@cause("Approved, but not sent yet")
def a_due_time_that_a_wrong_clock_left(desk):
    refund = desk.approved()
    Refund.objects.update(next_action_at=clock.now() + timedelta(days=1))
    return refund


@cause("asked the desk to wait")
def a_wait_that_a_wrong_clock_left(desk):
    Account.objects.update(calm_until=clock.now() + timedelta(days=1))
    return desk.approved()


@cause("refuses the credentials")
def refused_credentials(desk):
    refund = desk.approved()
    desk.provider.refuse_credentials()
    return refund


def page_of(desk, path):
    client = Client()
    client.force_login(desk.cast.operator)
    return html.unescape(client.get(path).text)


@pytest.mark.parametrize(("bring_about", "said"), CAUSES)
def test_a_refund_that_is_not_being_sent_is_in_the_queue_with_its_reason(desk, bring_about, said):
    refund = bring_about(desk)
    desk.work()
    desk.work(hours=1)
    review_overdue()

    assert (desk.state(refund), desk.at_provider(refund)) == ("approved", [])
    cases = Case.objects.filter(account=refund.account_id, closed_at=None)
    assert said in " ".join(cases.values_list("summary", flat=True))
    assert said in page_of(desk, "/") + page_of(desk, "/?tab=second")


def test_the_reason_shows_at_once_on_its_page_and_in_the_api(desk):
    refund = desk.approved()
    assert Api(desk.cast).get(f"refunds/{refund.pk}/").json()["waiting_for"] is None
    assert "worker is not running" in page_of(desk, f"/refunds/{refund.pk}/")

    desk.configure_account(mode="watch")
    reason = Api(desk.cast).get(f"refunds/{refund.pk}/").json()["waiting_for"]
    assert reason == "The account stripe is in watch mode."
    assert reason in page_of(desk, f"/refunds/{refund.pk}/")
