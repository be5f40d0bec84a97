"""F34 to F37: an administrator or a cron job runs a real command with the wrong surroundings."""

import httpx
import pytest
from django.db import connection

from reconciliation.verify.invariants import find_breaches
from refunds import clients, clock
from refunds.models import Account, AuditEntry, Heartbeat, Refund
from refunds.project import home
from refunds.users import tokens
from tests.project.conftest import install  # noqa: F401
from tests.project.installation import address_of, eventually

OTHER_SECRET = "a secret that this desk has never had, and long enough"


@pytest.fixture
def machine(desk, database_url, install, monkeypatch):  # noqa: F811
    """An installation that shares `desk`'s database, secret and provider."""
    monkeypatch.setattr(clock, "source", clock._database_time)
    desk.clock.set(clock.now())  # The provider signs its webhooks with this time.
    machine = install(DATABASE_URL=database_url)
    machine.configure_stripe(desk.provider)
    return machine


def test_f34_a_command_with_another_config_changes_no_account(desk, machine, tmp_path):
    refund = desk.approved()
    machine.configure("")
    machine.run("backup", tmp_path / "desk.backup")
    desk.work()
    assert len(desk.at_provider(refund)) == 1

    refund = desk.approved()
    desk.configure_account(mode="watch")
    machine.configure_stripe(desk.provider, mode="sole")
    machine.run("verify")
    desk.work()
    assert Account.objects.get().mode == "watch"
    assert desk.at_provider(refund) == []


def test_f34_a_process_never_sends_on_an_account_that_it_has_as_watched(desk):
    unknown, unsent = desk.sent(fault="lost_request"), desk.approved()
    desk.configure_account(mode="watch")
    Account.objects.update(mode="sole")  # As a start on another machine would.
    desk.work(minutes=1)
    assert desk.at_provider(unknown) == desk.at_provider(unsent) == []


def test_f34_a_command_records_no_refund_by_other_books_than_the_running_desks(desk, machine):
    Heartbeat.objects.create(worker="running", seen_at=clock.now())
    machine.configure_stripe(desk.provider, refunds_account="Returns")
    assert "accounts.stripe.refunds_account" in machine.refusal("sync", "stripe")
    machine.configure_stripe(desk.provider, **{"method_accounts.other": "Unsorted"})
    assert "stripe.method_accounts.other" in machine.refusal("fetch_reports", "stripe")


def test_f35_a_secret_that_the_database_does_not_know_signs_nothing(desk, machine, settings):
    desk.approved()
    entries = AuditEntry.objects.count()
    machine.env[home.SECRET_VARIABLE] = OTHER_SECRET
    assert "does not know the secret" in machine.refusal("worker")
    home.store_secret_keys(machine.home, [settings.SECRET_KEY])
    assert "does not know the secret" in machine.refusal("add_user", "maria", "--role", "auditor")
    assert AuditEntry.objects.count() == entries

    machine.env[home.RETIRED_VARIABLE] = settings.SECRET_KEY  # A rotation, as the runbook has it.
    machine.run("verify")
    del machine.env[home.SECRET_VARIABLE]
    assert "does not know the secret" in machine.refusal("verify")


def test_f35_a_deleted_secret_is_made_again_only_on_request(desk, machine):
    desk.approved()
    machine.run("check_accounts")
    del machine.env[home.SECRET_VARIABLE]
    assert "secret_key is missing" in machine.refusal("serve", "--port=0")
    assert not (machine.home / home.SECRET_FILE).exists()

    machine.run("rotate_secret", "--lost")
    machine.run("check_accounts")


def test_f36_a_command_that_finds_no_desk_makes_none(machine, tmp_path):
    machine.run("check_accounts")
    del machine.env["DATABASE_URL"]
    assert "DATABASE_URL, which is not set" in machine.refusal("mark_restored", "2026-03-02")
    assert not (machine.home / "postgres").exists()

    del machine.env["REFUND_DESK_HOME"]
    machine.env |= {"HOME": str(tmp_path / "cron"), "XDG_DATA_HOME": str(tmp_path / "cron")}
    for command in (["backup", tmp_path / "desk.backup"], ["worker"]):
        assert f"no desk in {tmp_path / 'cron'}" in machine.refusal(*command)
    assert not (tmp_path / "cron").exists()


def test_f37_a_renamed_account_is_refused_until_its_refunds_go_with_it(desk, machine):
    refund = desk.approved()
    token = tokens.issue_token(user=desk.cast.shop, actor=desk.cast.admin)
    config = machine.home / "config.toml"
    config.write_text(config.read_text().replace("[accounts.stripe]", "[accounts.us]"))
    assert "rename_account stripe NEW_NAME" in machine.refusal("serve", "--port=0")
    assert Account.objects.get().is_configured
    assert "desk is running" in machine.refusal("rename_account", "stripe", "us")

    clients.close_all()
    connection.close()  # This test's own connections count as a running desk.
    machine.run("rename_account", "stripe", "us")
    address = address_of(machine.serve())
    eventually(lambda: desk.state(refund) == "succeeded")

    again = {"reference": refund.reference, "payment": refund.payment_reference, "reason": "Again"}
    answer = httpx.post(
        f"{address}/api/v1/refunds/",
        json={**again, "account": "stripe", "amount": "100.00", "currency": "USD"},
        headers={"Authorization": f"Bearer {token}"},
    )
    assert (answer.status_code, answer.json()["account"]) == (200, "us")

    hook = desk.provider.take_webhooks()[0]
    answer = httpx.post(f"{address}/webhooks/stripe/", content=hook.body, headers=hook.headers)
    assert answer.status_code == 200
    assert len(desk.at_provider(refund)) == Refund.objects.count() == 1
    assert list(find_breaches()) == []
