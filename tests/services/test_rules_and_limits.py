"""Rules and limits, counted at the provider."""

import io
import threading
from contextlib import suppress
from functools import partial

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from reconciliation.alerts.topics import topics
from refunds import clock
from refunds.domain.errors import InvalidInput
from refunds.models import AuditEntry, Refund
from refunds.services import approving, requesting
from refunds.services.batches.deciding import approve_batch
from refunds.services.batches.importing import import_file
from refunds.store import limits
from refunds.store.commit import commit
from tests.faults.matrix import race

AUTOMATIC = [{"currency": "USD", "approvers": 0, "daily_total": "9000.00"}]
GOODWILL = {
    "name": "Goodwill",
    "reason_codes": ["goodwill"],
    "currency": "USD",
    "over": "20.00",
    "approvers": 1,
    "from": ["Second_Approver"],
}
DAILY = {"per": "requester", "days": 1, "currency": "USD", "total": "100.00"}
ONCE = {"per": "customer", "days": 30, "count": 1}


def paid(desk, *refunds):
    desk.work()
    return [len(desk.at_provider(refund)) for refund in refunds]


def upload(desk, count):
    rows = (f"row-{n},{desk.account},{desk.payment()},40.00,USD,Recall" for n in range(count))
    text = "\n".join(["reference,account,payment,amount,currency,reason", *rows])
    return import_file(
        file=io.BytesIO(text.encode()), name="a.csv", actor=desk.cast.requester
    ).batch


def test_a_rule_waits_for_whom_it_names_and_is_on_the_record(desk):
    desk.configure(approval={"tiers": AUTOMATIC, "rules": [GOODWILL]})
    small = desk.request("20.00", reason_code="goodwill")
    large = desk.request("20.01", reason_code="goodwill")
    assert paid(desk, small, large, desk.request(reason_code="return")) == [1, 0, 1]
    assert paid(desk, desk.approve(large)) == [0]
    assert paid(desk, desk.approve(large, desk.cast.second_approver)) == [1]

    entry = AuditEntry.objects.get(subject=str(large.pk), action="rules_applied")
    assert "Goodwill" in entry.after["note"]
    assert all("Goodwill" in each.policy["rules"][0] for each in large.approvals.all())


def test_a_new_rule_holds_what_is_approved_but_unsent(desk):
    refund = desk.approved(reason_code="goodwill")
    desk.configure(approval={"rules": [GOODWILL]})
    assert paid(desk, refund) == [0]
    approving.release_refund(refund_id=refund.pk, actor=desk.cast.second_approver)
    assert paid(desk, refund) == [1]


def test_a_correction_to_another_account_keeps_the_rule(desk):
    other = desk.simulator.provider("adyen")
    desk.add_account("other", other)
    desk.configure(approval={"rules": [{**GOODWILL, "accounts": [desk.account]}]})
    old = desk.request(reason_code="goodwill")
    approving.cancel_refund(refund_id=old.pk, actor=desk.cast.requester)
    moved = {"account": "other", "payment": other.add_payment(250_00, "USD")}
    new = requesting.replace_refund(refund_id=old.pk, actor=desk.cast.requester, **moved).refund

    assert desk.approve(new).state == "awaiting_approval"


def test_a_requesters_total(desk):
    desk.configure(approval={"tiers": AUTOMATIC, "limits": [DAILY]})
    own = [desk.request(amount) for amount in ("60.00", "40.00")]
    through_the_shop = desk.request("0.01", actor=desk.cast.shop, on_behalf_of="requester")
    agent = partial(desk.request, "70.00", actor=desk.cast.shop, on_behalf_of="ann@shop.example")
    assert paid(desk, *own, through_the_shop, agent(), agent()) == [1, 1, 0, 1, 0]
    assert paid(desk, desk.approve(through_the_shop)) == [1]
    desk.clock.advance(hours=24, seconds=1)
    assert paid(desk, desk.request("100.00")) == [1]


@pytest.mark.parametrize("field", ["customer", "customer_email"])
def test_a_customers_count(desk, field):
    desk.configure(approval={"limits": [ONCE]})
    names = ("ann@shop.example", "ANN@shop.example", "bob@shop.example")
    assert [desk.request(**{field: name}).approvals_needed for name in names] == [1, 2, 1]


def test_the_customer_that_the_provider_shows_counts(desk):
    desk.configure(approval={"tiers": AUTOMATIC, "limits": [ONCE]})
    payments = [desk.payment(customer=name) for name in ("cus_1", "cus_1", "cus_2")]
    assert paid(desk, *[desk.request(payment=each) for each in payments]) == [1, 0, 1]


def test_approving_before_the_payer_is_known_dodges_no_limit(desk):
    desk.configure(approval={"limits": [ONCE]})
    refunds = [desk.request(payment=desk.payment(customer="cus_1")) for _ in range(2)]
    for refund in refunds:
        approving.approve_refund(refund_id=refund.pk, actor=desk.cast.approver, seen=[])
    assert paid(desk, *refunds) == [1, 0]
    assert "past the limit of 1 refund" in Refund.objects.get(pk=refunds[1].pk).hold

    approving.release_refund(refund_id=refunds[1].pk, actor=desk.cast.second_approver)
    assert paid(desk, *refunds) == [1, 1]


def test_the_alert_says_when_nobody_can_approve(desk):
    desk.configure(approval={"rules": [{"name": "All", "approvers": 1, "from": ["nobody"]}]})
    desk.request()
    upload(desk, 1)
    desk.work()
    lines = [each.describe(row) for each in topics(clock.now()) for row in each.rows]
    assert ["Nobody can approve it" in line for line in lines] == [True, True]


def test_a_colleagues_replacement_counts_for_the_first_requester_and_adds_one_approver(desk):
    desk.configure(approval={"limits": [DAILY]})

    def replaced(old):
        approving.cancel_refund(refund_id=old.pk, actor=desk.cast.operator)
        return requesting.replace_refund(refund_id=old.pk, actor=desk.cast.operator).refund

    assert replaced(desk.request("80.00")).approvals_needed == 1
    past = desk.request("80.00")
    assert [past.approvals_needed, replaced(past).approvals_needed] == [2, 2]


@pytest.mark.parametrize("worker_first", [True, False])
def test_a_limit_holds_across_a_batch(desk, worker_first):
    desk.configure(approval={"limits": [DAILY]})
    batch = upload(desk, 5)
    if worker_first:
        desk.work()
    approve_batch(batch_id=batch.pk, actor=desk.cast.approver)
    assert paid(desk, *batch.refunds.order_by("pk")) == [1, 1, 0, 0, 0]
    approve_batch(batch_id=batch.pk, actor=desk.cast.second_approver)
    assert paid(desk, *batch.refunds.all()) == [1] * 5


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("has_lock", "expected"), [(True, 1), (False, 2)], ids=["held", "control"])
def test_two_at_once_cannot_share_the_last_room(desk, monkeypatch, has_lock, expected):
    """Adyen's refunds are approved as they are requested, so neither can see the other yet."""
    adyen = desk.simulator.provider("adyen")
    desk.add_account("eu", adyen)
    desk.configure(approval={"tiers": AUTOMATIC, "limits": [DAILY]})
    commit(lambda unit: unit.lock_daily_total("USD", unit.now))  # Or a race to add it retries one.
    both_have_counted, review = threading.Barrier(2), limits.review

    def review_and_wait(unit, refund):
        review(unit, refund)
        with suppress(threading.BrokenBarrierError):
            both_have_counted.wait(1 if has_lock else 30)

    monkeypatch.setattr(limits, "review", review_and_wait)
    if not has_lock:
        monkeypatch.setattr(limits, "_take_turn", lambda: None)
    payments = [adyen.add_payment(250_00, "USD") for _ in range(2)]
    race(*(partial(desk.request, "80.00", account="eu", payment=each) for each in payments))
    desk.work()

    assert sum(len(adyen.refunds_for(each)) for each in payments) == expected


@pytest.mark.django_db(transaction=True)
def test_an_open_import_blocks_nobody_and_dodges_nothing(desk):
    desk.configure(approval={"limits": [DAILY]})

    def meanwhile():
        connection.cursor().execute("SET lock_timeout = '5s'")
        return desk.approved("60.00")

    with transaction.atomic():
        batch = upload(desk, 2)
        desk.clock.advance(seconds=1)
        [single] = race(meanwhile)
    approve_batch(batch_id=batch.pk, actor=desk.cast.approver)

    assert paid(desk, single, *batch.refunds.order_by("pk")) == [1, 1, 0]


def test_a_refund_that_no_limit_covers_costs_no_query(desk):
    counts = []
    for approval in ({}, {"rules": [GOODWILL], "limits": [{**DAILY, "currency": "EUR"}]}):
        desk.configure(approval=approval)
        desk.sent()
        with CaptureQueriesContext(connection) as queries:
            desk.sent()
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("section", "change", "problem"),
    [
        ("rules", {"accounts": ["strpe"]}, "unknown account 'strpe'"),
        ("rules", {"reason_codes": ["godwill"]}, "unknown reason code 'godwill'"),
        ("rules", {"from": []}, r"rules\[1\].from"),
        ("rules", {"currency": None}, "over needs a currency"),
        ("limits", {"count": 3}, "either total or count"),
        ("limits", {"total": "1.001"}, "total: "),
    ],
)
def test_a_config_that_cannot_work_is_refused(desk, section, change, problem):
    good = {"rules": GOODWILL, "limits": DAILY}[section]
    with pytest.raises(InvalidInput, match=problem):
        desk.configure(approval={section: [good | change]})
