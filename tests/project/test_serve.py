"""`serve` and `worker` as real processes."""

import json
import signal

import psutil
import psycopg
import pytest
from django.core.management import CommandError, call_command

from refunds import clock
from refunds.models import Heartbeat
from refunds.simulator.dialects.base import Refusal
from refunds.simulator.dialects.stripe import Stripe
from tests.project.installation import address_of, eventually, family_of, is_running


@pytest.fixture
def live(desk, database_url, install, monkeypatch, settings):
    """An installation that shares `desk`'s database and provider, and runs on real time."""
    monkeypatch.setattr(clock, "source", clock._database_time)
    live = install(DATABASE_URL=database_url, REFUND_DESK_SECRET_KEY=settings.SECRET_KEY)
    live.configure_stripe(desk.provider)
    return live


def workers(parent):
    pids = [int(beat.worker.rpartition(":")[2]) for beat in Heartbeat.objects.all()]
    return [child for child in family_of(parent) if child.pid in pids]


def test_dead_worker_is_replaced_and_sigterm_lets_a_call_finish(desk, live):
    server = live.serve()
    address_of(server)
    (first,) = eventually(lambda: workers(server))
    orphans = family_of(first)
    first.kill()
    eventually(lambda: not any(map(is_running, [first, *orphans])))

    gate = desk.provider.block_next_send()
    refund = desk.approved()
    eventually(lambda: desk.state(refund) == "sending")
    gate.wait_until_blocked()
    family = family_of(server)
    server.send_signal(signal.SIGTERM)
    eventually(lambda: not listens(family))
    gate.release()

    assert server.wait(60) == 0
    assert desk.state(refund) == "succeeded"
    assert len(desk.at_provider(refund)) == 1
    eventually(lambda: not any(map(is_running, family)))
    assert all(json.loads(line)["message"] for line in server.log.read_text().splitlines())


def listens(processes):
    pids = {process.pid for process in processes}
    return any(c.pid in pids and c.status == "LISTEN" for c in psutil.net_connections("tcp"))


def test_processes_that_start_together_migrate_once_and_die_whole(install, empty_database_url):
    new = install(DATABASE_URL=empty_database_url)
    new.configure("")
    server, worker = new.serve(), new.start("worker")
    address_of(server)
    with psycopg.connect(empty_database_url, autocommit=True) as database:
        eventually(lambda: len(database.execute("TABLE refunds_heartbeat").fetchall()) == 2)
        applied = database.execute("SELECT app, name FROM django_migrations").fetchall()
    assert len(applied) == len(set(applied))

    family = [*family_of(server), *family_of(worker)]
    server.kill()
    worker.kill()
    eventually(lambda: not any(map(is_running, family)))


def test_check_accounts_names_an_account_whose_credentials_are_refused(desk, capsys):
    call_command("check_accounts")
    assert capsys.readouterr().out.splitlines()[0] == "stripe (stripe): ok"
    desk.provider.refuse_credentials()
    with pytest.raises(CommandError, match="do not work: stripe"):
        call_command("check_accounts")
    assert desk.provider.call_count("send") == 0


@pytest.mark.parametrize("provider_name", ["stripe", "fragment"])
def test_check_accounts_tries_each_read_and_says_what_it_cannot_try(desk, capsys):
    call_command("check_accounts")
    assert "  not tried: make refunds" in capsys.readouterr().out


def test_check_accounts_fails_a_key_that_lacks_one_permission(desk, capsys, monkeypatch):
    def forbid(*_):
        raise Refusal(403, "more_permissions_required")

    monkeypatch.setattr(Stripe, "_list_events", forbid)
    with pytest.raises(CommandError, match="do not work: stripe"):
        call_command("check_accounts")
    said = capsys.readouterr().out
    assert "FAILED: list events (event_read)" in said
    assert "ok: list disputes" in said
