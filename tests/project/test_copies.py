"""A copy of the desk starts as a restore, and the original never does."""

import subprocess
from contextlib import contextmanager

import pytest
from django.db import connection

from refunds import clients
from refunds.domain.restores import is_copy
from refunds.models import Account
from refunds.project.schema import prepare_database
from refunds.simulator import Simulator

APPROVE = """
from django.core.management import call_command
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.services import approving, requesting
call_command("add_user", "ann", "--role=requester")
call_command("add_user", "bo", "--role=approver")
intent = make_intent(
    reference="order-7", account="stripe", payment="%s", money=Money(100_00, "USD"), reason="Late"
)
refund = requesting.request_refund(intent=intent, actor=User.objects.get(username="ann")).refund
approving.approve_refund(refund_id=refund.pk, actor=User.objects.get(username="bo"))
"""
START_AND_WORK = """
from refunds.project.schema import prepare_database
from refunds.worker.inline import work_until_idle
prepare_database(starts_desk=True)
work_until_idle()
print(Account.objects.get().pause_reason, bool(Refund.objects.get().hold))
"""
NEW_DESK = "from refunds.project.schema import prepare_database; prepare_database(starts_desk=True)"


def test_a_copied_home_sends_nothing_and_a_moved_one_goes_on(install):
    original, copy, moved = install("original"), install("copy"), install("moved")
    with Simulator() as simulator:
        provider = simulator.provider("stripe")
        payment = provider.add_payment(250_00, "USD")
        original.configure_stripe(provider)
        original.run("shell", "-c", NEW_DESK + APPROVE % payment)
        subprocess.run(["cp", "-a", original.home, copy.home], check=True)

        assert copy.run("shell", "-c", START_AND_WORK).splitlines()[-1] == (
            "The database is a copy, and the original may have gone on without it. True"
        )
        assert provider.refunds_for(payment) == []

        original.home.rename(moved.home)
        (moved.home / "postgres/data/PG_VERSION").chmod(0o600)  # As a container's start may do.
        assert moved.run("shell", "-c", START_AND_WORK).splitlines()[-1] == " False"
        assert len(provider.refunds_for(payment)) == 1


@pytest.mark.django_db(transaction=True)
def test_a_cloned_database_is_paused_once_and_the_original_never(desk, postgres):
    refund = desk.approved()
    for _ in range(2):  # The first finds no fingerprint, as in a database of 0.1.0.
        prepare_database()
        assert not Account.objects.get().paused

    with connected_to_a_clone(postgres):
        prepare_database()
        desk.work()
        restored_at = Account.objects.get().restored_at
        assert restored_at and desk.at_provider(refund) == []
        desk.clock.advance(hours=1)
        prepare_database()
        assert Account.objects.get().restored_at == restored_at


@contextmanager
def connected_to_a_clone(postgres):
    original = connection.settings_dict["NAME"]
    clients.close_all()
    connection.close()
    postgres.execute(f"CREATE DATABASE {original}_clone TEMPLATE {original}")
    connection.settings_dict["NAME"] = f"{original}_clone"
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict["NAME"] = original
        postgres.execute(f"DROP DATABASE {original}_clone WITH (FORCE)")


def test_a_mount_that_numbers_inodes_afresh_is_no_copy():
    assert not is_copy(same_object_ids=True, same_inodes=False, same_change_time=True)
