"""Limits across a large batch: what they cost, and that what is kept between commits is right."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections, transaction
from django.test.utils import CaptureQueriesContext

from refunds import configuration
from refunds.domain.limits import Others, customer_names, requester_of
from refunds.models import Account, Payment, Refund
from refunds.services import approving, requesting
from refunds.services.batches import deciding, rows
from refunds.services.batches.importing import import_file
from refunds.store import limits, statements
from refunds.store.commit import commit
from refunds.store.limits import customers
from refunds.store.payment_aggregate import read_payments
from refunds.worker import resolver
from refunds.worker.account_worker import Step, commit_together
from tests.batches.files import as_csv, imported, rows_for

pytestmark = pytest.mark.django_db(transaction=True)  # Nothing is kept inside a longer one.

AUTOMATIC = [{"currency": "USD", "approvers": 0, "daily_total": "900000.00"}]
SIZE, CHUNK = 300, 10


def total(per, amount, days=1):
    return {"per": per, "days": days, "currency": "USD", "total": amount}


EVERY_KIND = [
    *(total("requester", amount) for amount in ("100.00", "6000.00", "900000.00")),
    {"per": "requester", "days": 7, "count": 5000},
    {"per": "customer", "days": 30, "count": 2},
    total("customer", "90.00", days=30),
]


@pytest.fixture
def cost(monkeypatch):
    """The statements that limits make, and the refunds that PostgreSQL reads for them."""
    spent, fetch = {"queries": 0, "rows": 0}, statements.fetch
    # Live rows only: how many dead ones an index returns depends on other sessions.
    read = """
        SELECT sum(pg_stat_get_xact_tuples_fetched(oid)) FROM pg_class WHERE relname IN (
            SELECT indexname FROM pg_indexes WHERE tablename = 'refunds_refund'
        ) OR relname = 'refunds_refund'
    """
    note_passed = limits._note_passed

    def counted(*arguments):
        before = fetch(read, [], prepare=True)[0][0]
        connection.cursor().execute("SET LOCAL enable_seqscan = off")  # As with a large table.
        with CaptureQueriesContext(connection) as queries:
            note_passed(*arguments)
        spent["queries"] += len(queries)
        spent["rows"] += fetch(read, [], prepare=True)[0][0] - before

    monkeypatch.setattr(limits, "_note_passed", counted)
    return spent


def large_batch(desk, monkeypatch, **approval):
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", CHUNK)
    monkeypatch.setattr(customers, "FIRST_LOOK", 5)
    desk.configure(approval={"limits": EVERY_KIND, **approval})
    lines = rows_for(desk, SIZE)
    for number, line in enumerate(lines):
        line["customer"] = "Box office" if number % 2 else f"Buyer <b{number}@shop.example>"

    def moves_on(progress):
        desk.clock.advance(seconds=1)

    return import_file(
        file=as_csv(lines), name="a.csv", actor=desk.cast.requester, on_progress=moves_on
    ).batch


def approve(desk, batch):
    deciding.approve_batch(batch_id=batch.pk, actor=desk.cast.approver)
    deciding.carry_out(batch.decisions.get(), may_go_on=lambda: True)


def read_by_the_worker():
    steps = []

    def keep(refund_id, step, aliases):
        steps.append(Step.on_refund(refund_id, step, aliases))

    for claimed in resolver.claim(Account.objects.get(), limit=SIZE):
        resolver.advance(claimed, keep)
    for chunk in rows.in_chunks(steps):
        commit_together(chunk)


def past(batch, label):
    return batch.refunds.filter(past_limits__contains=[label]).count()


@pytest.mark.parametrize("path", ["approver", "worker", "policy"])
@pytest.mark.usefixtures("new_tables")
def test_each_commit_reads_little_more_than_its_own_rows(desk, monkeypatch, cost, path):
    batch = large_batch(desk, monkeypatch, tiers=AUTOMATIC if path == "policy" else [])
    approve(desk, batch) if path == "approver" else read_by_the_worker()

    assert past(batch, "$6,000.00 for each requester in 24 hours") == SIZE // 2
    assert past(batch, "2 refunds for each customer in 30 days") == SIZE // 2 - 2
    assert cost["queries"] <= 5 * SIZE / CHUNK
    assert cost["rows"] < 15 * SIZE  # To read the batch for each commit would be 60 times.


@pytest.mark.usefixtures("new_tables")
def test_a_payer_that_the_provider_shows_later_costs_one_query(desk, monkeypatch, cost):
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", CHUNK)
    desk.configure(approval={"limits": [{"per": "customer", "days": 30, "count": 1}]})
    lines = rows_for(desk, 40)
    for number, line in enumerate(lines):
        line["payment"] = desk.payment(customer=f"cus_{number // 2}")
    approve(desk, batch := imported(desk, lines).batch)
    cost.update(queries=0, rows=0)
    read_by_the_worker()

    assert batch.refunds.exclude(hold="").count() == 20
    assert cost["queries"] <= 40
    assert cost["rows"] < 4 * 40


def by_the_domain_alone(refund_id):
    payments = read_payments(Payment.objects.values_list("pk", flat=True)).values()
    everything = [(payment, refund) for payment in payments for refund in payment.refunds]
    [(payment, refund)] = [each for each in everything if each[1].id == refund_id]

    def whose(limit, its_payment, row):
        if limit.per == "requester":
            return {requester_of(its_payment, row)}
        return {its_payment.record.id, *map(str.lower, customer_names(its_payment, row))}

    def others(limit):
        ours = whose(limit, payment, refund)
        return [Others.of(row) for each, row in everything if ours & whose(limit, each, row)]

    in_force = configuration.current().approval.all_limits
    return {e.label for e in in_force if e.covers(refund) and e.is_passed_with(others(e), refund)}


def by_the_store(refund_id, beside=()):
    def step(unit):
        unit.lock_refunds([refund_id, *beside])
        refund = unit.refund(refund_id)
        before, refund.past_limits = refund.past_limits, []
        limits.review(unit, refund)
        found, refund.past_limits = refund.past_limits, before
        return set(found)

    return commit(step)


@pytest.fixture
def elsewhere():
    """A thread, and so a database connection of its own."""
    with ThreadPoolExecutor(1) as thread:
        yield thread
        thread.submit(connections.close_all)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_store_finds_what_the_domain_would_among_all_refunds(
    desk, monkeypatch, elsewhere, seed
):
    """A limit at each count, so that one refund too many or too few shows."""
    monkeypatch.setattr(customers, "FIRST_LOOK", 1)
    pick, cast = random.Random(seed), desk.cast
    counts = [
        {"per": per, "days": days, "count": count}
        for per in ("requester", "customer")
        for days in (1, 2)
        for count in range(1, 16)
    ]
    totals = [total("requester", f"{amount}.00") for amount in range(20, 300, 20)]
    desk.configure(approval={"limits": counts + totals})
    payments = [
        desk.payment("9000.00", customer=pick.choice(["cus_1", "cus_2"])) for _ in range(20)
    ]

    names = ["", "", "Ann Lee", "ANN LEE", "cus_1", "guest", "Bob <bob@shop.example>", "Al (cus_2)"]

    def on_either_connection(call, *values):
        return elsewhere.submit(call, *values).result() if pick.random() < 0.5 else call(*values)

    def varied():
        return {
            "payment": pick.choice(payments),
            "amount": f"{pick.randrange(1, 40)}.00",
            "customer": pick.choice(names),
            "customer_email": pick.choice(["", "", "", "bob@shop.example"]),
            "on_behalf_of": pick.choice(["", "", "requester", "kim@shop.example"]),
        }

    for prefix in "abc":
        imported(desk, [line | varied() for line in rows_for(desk, 7, prefix=prefix)])
        for hours in (0, 12):
            desk.clock.advance(hours=hours)
            desk.request(actor=pick.choice([cast.requester, cast.shop]), **varied())

    def approve_one(pk):
        approving.approve_refund(refund_id=pk, actor=cast.approver)

    def reject(pk):
        approving.reject_refund(refund_id=pk, actor=cast.approver)

    def replace(pk):
        approving.cancel_refund(refund_id=pk, actor=cast.operator)
        requesting.replace_refund(refund_id=pk, actor=cast.operator)

    def approve_and_roll_back(pk):
        def step(unit):
            approving.add_approval(unit, unit.refund(pk), actor=cast.approver, note="", seen=[])
            unit.changes.flush(wake=[], prepare=False)
            raise InterruptedError

        if not Refund.objects.get(pk=pk).approvals_given:
            with pytest.raises(InterruptedError):
                commit(step)

    def import_more(pk):
        imported(desk, [line | varied() for line in rows_for(desk, 3, prefix=pk.hex)])

    changes = [approve_one, approve_one, reject, replace, approve_and_roll_back, import_more]
    for change in pick.sample(changes * 3, 18):
        awaiting = list(Refund.objects.filter(state="awaiting_approval").order_by("pk"))
        *asked, changed = (each.pk for each in pick.sample(awaiting, 4))
        for refund_id in asked:
            beside = asked[: pick.randrange(3)]
            found = on_either_connection(by_the_store, refund_id, beside)
            assert found == by_the_domain_alone(refund_id)
        on_either_connection(change, changed)


@pytest.mark.parametrize(
    ("stored", "name", "is_past"),
    [
        ("Ann <Ann@Example.com>", "ann@example.com", True),
        ("Ann <ann@example.com>", "Mrs Lee (ann@example.com)", True),
        ("Zoë\N{NO-BREAK SPACE}zoë@example.com", "zoë@example.com", True),
        ("Ann, id:cus_A1", "cus_A1", True),
        ("Mary <mary.ann@example.com>", "ann@example.com", False),
        ("Ann <ann@example.com>", "Ann", False),
    ],
)
def test_a_customer_is_found_by_an_address_or_id_in_a_longer_text(desk, stored, name, is_past):
    desk.configure(approval={"limits": [{"per": "customer", "days": 30, "count": 1}]})
    desk.approved(customer=stored)
    second = desk.approved(customer=name)
    desk.work()

    assert len(desk.at_provider(second)) == (0 if is_past else 1)


@pytest.mark.parametrize("provider_name", ["stripe"])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_payer_counts_when_the_rows_name_payments_by_their_other_ids(desk, monkeypatch, is_named):
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", CHUNK)
    desk.configure(approval={"limits": [{"per": "customer", "days": 30, "count": 1}]})
    lines = rows_for(desk, 4)
    for number, line in enumerate(lines):
        line["payment"] = desk.provider.other_id(desk.payment(customer="cus_1"))
        line["customer"] = f"Buyer {number}" if is_named else ""
    approve(desk, batch := imported(desk, lines).batch)
    read_by_the_worker()
    desk.work(minutes=10)  # Only the reads were made above, so a send has to time out.
    desk.work(minutes=10)

    assert len(desk.provider.all_refunds()) == 1
    assert past(batch, "1 refund for each customer in 30 days") == 3


def test_an_approval_that_was_open_when_the_batch_was_last_read_takes_its_room(desk, elsewhere):
    desk.configure(approval={"limits": [total("requester", "100.00")]})

    def approve_single(unit):
        refund = unit.refund(single.pk)
        approving.add_approval(unit, refund, actor=desk.cast.approver, note="", seen=[])

    with transaction.atomic():
        single = desk.request("60.00")
        commit(approve_single)
        desk.clock.advance(seconds=1)
        batch = elsewhere.submit(imported, desk, rows_for(desk, 2)).result().batch
        last = batch.refunds.latest("pk")
        assert not elsewhere.submit(by_the_store, last.pk).result()
    elsewhere.submit(approve, desk, batch).result()
    desk.work()

    refunds = [single, *batch.refunds.order_by("pk")]
    assert [len(desk.at_provider(each)) for each in refunds] == [1, 1, 0]
