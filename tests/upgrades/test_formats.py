"""What any release stored opens, whole, in today's code."""

import gzip
from dataclasses import replace

import psycopg
import pytest
from django.db import connection

from reconciliation.close.figures import Figures
from reconciliation.models import MonthClose
from reconciliation.verify.invariants import find_breaches
from refunds import clients, configuration
from refunds.models import Attachment, Refund, User
from refunds.project.schema import prepare_database
from refunds.providers.stripe.adapter import StripeAdapter
from refunds.services.lookups import read_unclaimed
from refunds.simulator import Simulator
from refunds.worker import resolver
from tests.support.search import search
from tests.upgrades.store import FORMATS, NOW, PROVIDER_URL, SECRET


def row_counts():
    with connection.cursor() as cursor:
        return {
            table: cursor.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            for table in connection.introspection.table_names()
        }


@pytest.fixture(params=sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def stripe(request, transactional_db, empty_database_url, settings, clock):
    """Points Django at the stored database, and gives the provider that it was sending to."""
    own_name = connection.settings_dict["NAME"]
    with Simulator(now=clock.now, seed=1) as simulator:  # Its ids must not repeat stored ones.
        provider = simulator.provider("stripe")
        section = provider.account_config()
        sql = gzip.decompress(request.param.read_bytes()).decode()
        with psycopg.connect(empty_database_url) as stored:
            stored.execute(sql.replace(PROVIDER_URL, section["base_url"]))
            connection.close()
            connection.settings_dict["NAME"] = stored.info.dbname
        settings.SECRET_KEY = SECRET
        settings.DESK_CONFIG = configuration.parse({"accounts": {"stripe": section}})
        clock.set(NOW)
        yield provider
        clients.close_all()
    connection.close()
    connection.settings_dict["NAME"] = own_name


def test_a_stored_database_opens_whole_and_replays_its_own_bytes(
    stripe, clock, client, monkeypatch
):
    before = row_counts()
    prepare_database()

    after = row_counts()
    del before["desk_job"]  # Only when each job last ran; django-q2's schedules replace it.
    del before["refunds_searchentry"]  # Search has new entries, made from the refunds.
    for refund in Refund.objects.distinct("state"):
        assert refund in search(f"{refund.reference.upper()} {refund.customer} {refund.money}")
    assert {table: count for table, count in before.items() if after[table] < count} == {}
    assert list(find_breaches()) == []
    assert Figures.model_validate(MonthClose.objects.get().figures).open_count == 4
    assert bytes(Attachment.objects.get().content) == b"\0\xff"
    client.force_login(User.objects.get(username="auditor"))
    for refund in Refund.objects.distinct("state"):
        assert refund.reference in client.get(f"/refunds/{refund.pk}/").text

    build = StripeAdapter.build_request
    monkeypatch.setattr(
        StripeAdapter, "build_request", lambda *a, **k: replace(build(*a, **k), body="changed")
    )
    unknown = Refund.objects.get(state="unknown")
    stored_body = unknown.attempts.get().body
    stripe.add_payment(250_00, "USD", id="pi_unknown")
    clock.advance(minutes=1)
    resolver.advance(read_unclaimed(unknown.pk))

    assert [sent.body.decode() for sent in stripe.requests("send")] == [stored_body]
    assert [made.marker for made in stripe.refunds_for("pi_unknown")] == [unknown.key]
