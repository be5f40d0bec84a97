"""The approver's page says how many of a batch's customers could not be compared."""

from importlib import import_module

from django.apps import apps
from django.db import connection

from refunds.domain import customers
from refunds.models import Refund
from refunds.queries import batches
from refunds.services import erasure
from tests.batches.files import imported, rows_for


def read_batch(desk):
    """The first two payments show only an id, which no name can be held against."""
    lines = rows_for(desk, 4, customer="Bob Stone")
    lines[2]["payment"] = desk.payment(customer="cus_3", customer_name="Bob Stone")
    lines[3]["customer"] = ""
    for number in (0, 1):
        lines[number]["payment"] = desk.payment(customer=f"cus_{number}")
    batch = imported(desk, lines).batch
    assert batches.awaiting(batch).uncompared == 0
    desk.work()
    return batch


def test_the_page_compares_no_names_itself(client, desk, monkeypatch):
    batch = read_batch(desk)
    client.force_login(desk.cast.approver)
    with monkeypatch.context() as patch:
        patch.delattr(customers, "_name_in")
        assert "The customer of 2 was not compared" in client.get(f"/batches/{batch.pk}/").text

    erasure.erase_customer(
        payment_ids=[batch.refunds.earliest("pk").payment_id], actor=desk.cast.admin
    )
    assert batches.awaiting(batch).uncompared == 1


def test_an_upgrade_marks_those_that_were_read_before_it(desk):
    batch = read_batch(desk)
    Refund.objects.update(is_uncompared=False)
    with connection.schema_editor() as editor:
        import_module("refunds.migrations.0026_limits_at_size").mark_uncompared(apps, editor)
    assert batches.awaiting(batch).uncompared == 2
