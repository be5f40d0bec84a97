from datetime import timedelta

import pytest
from django.core.management import call_command

from refunds.domain.errors import Conflict, InvalidInput
from refunds.models import AuditEntry
from refunds.services import accounts


def test_a_paused_account_sends_nothing_and_has_one_case(desk):
    accounts.pause_account(name="stripe", actor=desk.cast.operator, reason="Checking.")
    refunds = [desk.approved() for _ in range(3)]
    desk.work(days=1)
    assert (desk.provider.all_refunds(), desk.open_cases()) == ([], ["account"])

    accounts.resume_account(name="stripe", actor=desk.cast.operator)
    desk.work()

    assert [len(desk.at_provider(refund)) for refund in refunds] == [1, 1, 1]
    assert desk.open_cases() == []


@pytest.fixture
def backup_taken_at(desk):
    moment = desk.clock.now() - timedelta(hours=3)
    accounts.pause_after_restore(backup_taken_at=moment)
    return moment


def test_after_a_restore_only_a_late_and_full_sweep_lets_an_account_resume(desk, backup_taken_at):
    def sweep_and_resume(since):
        accounts.note_coverage(name="stripe", since=since, until=desk.clock.now())
        return accounts.resume_account(name="stripe", actor=desk.cast.operator)

    with pytest.raises(Conflict, match="restored"):
        sweep_and_resume(backup_taken_at)
    desk.clock.advance(days=1)
    with pytest.raises(Conflict, match="restored"):
        sweep_and_resume(backup_taken_at + timedelta(hours=1))

    assert not sweep_and_resume(backup_taken_at).paused


def test_two_people_can_end_the_wait_early_after_a_sweep(desk, backup_taken_at):
    with pytest.raises(Conflict, match="First a sweep"):
        accounts.end_restore_wait(name="stripe", actor=desk.cast.operator)
    accounts.note_coverage(name="stripe", since=backup_taken_at, until=desk.clock.now())

    for _ in range(2):
        assert accounts.end_restore_wait(name="stripe", actor=desk.cast.operator).paused
    assert not accounts.end_restore_wait(name="stripe", actor=desk.cast.approver).paused


def test_a_change_of_config_is_on_the_record_without_its_secrets(desk):
    changes = AuditEntry.objects.filter(action="config_changed").order_by("number")
    desk.configure()
    desk.configure_account(mode="shared")

    assert changes.count() == 2
    assert changes.last().before == {"accounts.stripe.mode": "sole"}
    assert desk.provider.account_config()["api_key"] not in str(changes.last().after)


def test_an_account_that_leaves_the_config_with_a_refund_to_follow_has_a_case(desk):
    desk.sent(fault="lost_request")
    desk.work(minutes=1)  # The replay makes it, and the desk goes on looking for a second.
    desk.configure(accounts={})
    assert desk.open_cases() == ["account"]


def test_an_account_with_records_cannot_change_its_provider(desk):
    desk.request()
    with pytest.raises(InvalidInput, match=r"accounts\.stripe\.provider"):
        desk.add_account("stripe", desk.simulator.provider("adyen"))


def test_a_restore_made_by_other_means_can_be_declared(desk):
    call_command("mark_restored", "2026-03-08")
    with pytest.raises(Conflict, match="restored"):
        accounts.resume_account(name="stripe", actor=desk.cast.operator)
