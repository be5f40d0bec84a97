"""Many accounts and long batches, on real connections."""

import threading

import psycopg
import pytest
from django.db import connection

from refunds import clients, rate_limiter
from refunds.models import Refund
from refunds.services.batches import importing
from tests.batches.files import imported, rows_for
from tests.faults.matrix import assert_promises_hold, providers, race

pytestmark = pytest.mark.django_db(transaction=True)


def automatic(desk, daily_total):
    tier = {"currency": "USD", "approvers": 0, "daily_total": daily_total}
    desk.configure(approval={"tiers": [tier]})


def test_f47_a_process_paces_all_its_accounts_on_one_connection(desk, database_url):
    names = [f"shop-{number}" for number in range(12)]
    for name in names:
        desk.add_account(name, desk.simulator.provider("stripe", name))
    with psycopg.connect(database_url, autocommit=True) as watcher:
        query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        query += " AND backend_type = 'client backend'"
        before = set(watcher.execute(query))
        for name in names:
            clients.adapter_for(name).pace()
            clients.adapter_for(name, for_sweep=True).pace()
        assert len(set(watcher.execute(query)) - before) == 1


def test_f47_pacing_leaves_later_commits_on_its_connection_durable(desk):
    clients.adapter_for(desk.account).pace()
    with rate_limiter._shared[-1]._connection.cursor() as cursor:
        cursor.execute("SHOW synchronous_commit")
        assert cursor.fetchone() == ("on",)


@providers(has_lookup=False)
def test_f48_an_import_holds_up_no_other_automatic_approval(desk, monkeypatch):
    automatic(desk, "150.00")
    rows, single = rows_for(desk, 3), desk.payment()
    importing_now, single_is_done = threading.Event(), threading.Event()
    commit = importing.commit

    def commit_and_linger(step):
        result = commit(step)  # Inside the import's one transaction, which keeps its locks.
        importing_now.set()
        assert single_is_done.wait(60)
        return result

    def request_meanwhile():
        assert importing_now.wait(60)
        try:
            connection.cursor().execute("SET lock_timeout = '2s'")
            return desk.request("40.00", payment=single).state
        finally:
            single_is_done.set()

    monkeypatch.setattr(importing, "commit", commit_and_linger)
    assert race(lambda: imported(desk, rows), request_meanwhile)[1] == "approved"

    desk.work()
    assert len(desk.provider.all_refunds()) == 3
    assert Refund.objects.filter(state="awaiting_approval").count() == 1


@providers()
def test_f48_the_daily_total_holds_when_batches_requests_and_workers_race(desk):
    automatic(desk, "200.00")
    for prefix in "ab":
        imported(desk, rows_for(desk, 4, prefix=prefix))
    payments = [desk.payment() for _ in range(3)]
    requests = [lambda each=each: desk.request("40.00", payment=each) for each in payments]

    race(desk.work, desk.work, desk.work, *requests)
    desk.work()

    assert sum(made.amount_minor for made in desk.provider.all_refunds()) == 200_00
    assert Refund.objects.filter(state="awaiting_approval").count() == 6
    assert_promises_hold()
