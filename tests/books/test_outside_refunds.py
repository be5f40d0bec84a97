"""Refunds made outside the desk: found, announced, booked and exported, in every mode."""

import csv
import hashlib
import io
import zipfile
from datetime import timedelta

import pytest

from reconciliation.close.period import Period
from refunds.domain.errors import Conflict, NotAllowed
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.money import Money
from refunds.jobs import all_jobs
from refunds.models import Adjustment, Balance, Event, JournalEntry, ProviderRefund
from refunds.services.adjustments import confirm_adjustment
from refunds.services.lookups import look_up_payment
from refunds.store import journal as journal_store
from refunds.store import outside as outside_store
from tests.admin.conftest import as_
from tests.admin.scenes import failed, run_tasks
from tests.api.conftest import api, new_receiver, receiver
from tests.api.support import refusal, run_deliveries, subscribe
from tests.books.test_close import bring_report, figures, totals
from tests.support.inbound import deliver
from tests.support.observing import observe

__all__ = ["api", "as_", "bring_report", "new_receiver", "receiver"]


def outside(desk, minor=20_00, *, payment=None, **details):
    made = desk.provider.add_outside_refund(payment or desk.payment(), minor, **details)
    look_up_payment(account=desk.account, payment_id=made.payment_id, options={})
    return ProviderRefund.objects.get(account=desk.account, provider_id=made.id)


def journal():
    entries = JournalEntry.objects.filter(kind__in=["refund", "reversal"]).order_by("pk")
    return list(entries.values_list("kind", "amount_minor"))


@pytest.mark.parametrize("mode", ["sole", "shared", "watch"])
def test_it_is_listed_announced_and_booked_while_it_stands(desk, api, mode):
    desk.configure_account(mode=mode)
    row = outside(desk, status="pending")
    assert journal() == []

    for change in (desk.provider.settle, desk.provider.fail):
        change(row.provider_id)
        desk.clock.advance(seconds=1)
        reply = api.post("operator", f"outside-refunds/{row.pk}/lookup/").json()

    assert [reply] == api.results("outside-refunds/", account="stripe")
    assert (reply["state"], reply["amount"]) == ("failed", "20.00")
    entries = api.results("journal/", provider_refund_id=row.provider_id)
    assert [each["kind"] for each in entries] == ["reversal", "refund"]
    assert api.results("journal/", provider_refund_id="re_other") == []
    events = api.results("events/", type="outside_refund.*")
    states = ["pending", "succeeded", "failed"]
    assert [each["type"] for each in events] == [f"outside_refund.{state}" for state in states]
    assert events[-1]["data"].items() - reply.items() == {("object", "outside_refund")}
    assert api.results("events/") == []


def test_readers_get_only_the_types_that_they_ask_for(desk, api, receiver):
    wanted = ["refund.succeeded", "outside_refund.*"]
    subscribe(
        desk,
        {"name": "old", "url": receiver.url},
        {"name": "new", "url": receiver.url, "events": wanted},
    )
    desk.sent(), outside(desk)
    run_deliveries(desk)

    def sent_to(name):
        return sorted(each["type"] for each in api.results("deliveries/", subscriber=name))

    assert sent_to("new") == ["outside_refund.succeeded", "refund.succeeded"]
    assert sent_to("old") == sorted(each["type"] for each in api.results("events/"))
    assert receiver.types().count("outside_refund.succeeded") == 1
    first = api.get("events/", type=",".join(wanted), limit=1).json()
    last = api.get(first["next"]).json()
    pages = [[each["type"] for each in page["results"]] for page in (first, last)]
    assert (pages, last["next"]) == ([["refund.succeeded"], ["outside_refund.succeeded"]], None)
    assert refusal(api.get("events/", type="refunds.*")) == (400, "unknown_type", "type")
    with pytest.raises(Exception, match="No type of event fits"):
        subscribe(desk, {"url": receiver.url, "events": ["refund.paid"]})


def test_one_that_proves_to_be_ours_is_booked_once_and_readers_are_told(desk, api):
    refund = desk.sent(fault="lost_reply")
    [made] = desk.at_provider(refund)
    unmarked = ObservedRefund(
        id=made.id, payment_id=made.payment_id, money=refund.money, status=Status.SUCCEEDED
    )
    observe(account="stripe", source=Source.SWEEP, asked_at=desk.clock.now(), refunds=[unmarked])
    desk.work(minutes=1)

    assert sorted(journal()) == [("refund", 100_00)] * 2 + [("reversal", 100_00)]
    last = api.results("events/", type="outside_refund.*")[-1]
    assert (last["type"], last["data"]["refund"]) == ("outside_refund.adopted", str(refund.pk))
    assert api.results("outside-refunds/") == []


def test_an_older_one_is_booked_when_a_person_accepts_it(desk, as_):
    desk.configure_account(mode="shared")
    row = outside(desk, created_at=desk.clock.now() - timedelta(days=2))
    operator = as_("operator")
    assert "older than the desk's books" in operator.get("outside_refund", row.pk).words
    operator.post("outside_accept", row.pk, note="")
    assert journal() == []

    for _ in range(2):
        operator.post("outside_accept", row.pk, note="Not in the old books")

    assert journal() == [("refund", 20_00)]
    words = operator.get("outside_refund", row.pk).words
    assert "Accepted into the books by operator" in words
    assert "Debit" in words and "Debit" not in as_("requester").get("outside_refund", row.pk).words


def test_the_worker_books_those_that_the_last_release_stored(desk, monkeypatch):
    desk.configure_account(mode="shared")
    with monkeypatch.context() as before:
        before.setattr(journal_store, "book_accepted", lambda *_: None)
        before.setattr(outside_store, "announce_changes", lambda *_: None)
        outside(desk), outside(desk, 5_00, created_at=desk.clock.now() - timedelta(days=2))
    job = all_jobs()["outside_refunds"]
    assert job.has_work() and journal() == []

    job.function()

    assert (journal(), Event.objects.count(), job.has_work()) == ([("refund", 20_00)], 2, False)


def test_two_accounts_that_see_one_refund_book_it_once(desk):
    desk.provider.hide_merchant()
    desk.add_account("again", desk.provider)
    row = outside(desk)
    look_up_payment(account="again", payment_id=row.payment.provider_id, options={})
    assert (ProviderRefund.objects.count(), journal()) == (2, [("refund", 20_00)])


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_a_native_fragment_refund_is_a_record_and_posts_nothing(desk, api):
    row = outside(desk)
    assert api.ids("outside-refunds/") == [str(row.pk)]
    assert not JournalEntry.objects.exists()


def test_it_is_found_by_id_payment_customer_or_amount(desk, api, as_):
    row = outside(desk, 31_50, payment=desk.payment(customer="<b>Amara</b> Okafor"))
    outside(desk)
    for text in (row.provider_id, row.payment.provider_id, "okaf amar", "31.50"):
        assert api.ids("outside-refunds/", q=text) == [str(row.pk)], text
        for page in ("outside_refunds", "refunds"):
            reply = as_("requester").get(page, q=text)
            assert f"/outside-refunds/{row.pk}/" in reply.text and "<b>" not in reply.text
    assert api.ids("outside-refunds/", payment=row.payment.provider_id) == [str(row.pk)]
    assert api.ids("outside-refunds/", q="%") == []
    for field in ("q", "payment"):
        assert refusal(api.get("outside-refunds/", **{field: "a\0"}))[0] == 400
    assert refusal(api.get("journal/", provider_refund_id="a\0"))[0] == 400


def test_the_auditor_lists_samples_and_names_it(desk, as_):
    ours, row, auditor = desk.sent(), outside(desk), as_("auditor")
    today = desk.clock.now().date()
    days = {"first_day": today, "last_day": today}

    def table(content):
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))

    def pack(**asked):
        reply = auditor.post("audit", **days, **asked)
        return zipfile.ZipFile(io.BytesIO(b"".join(reply.streaming_content)))

    listed = table(b"".join(auditor.get("audit_refunds", **days).streaming_content))
    assert [each["origin"] for each in listed] == ["desk", "outside"]
    assert Money.parse(listed[1]["amount"], "USD") == row.money
    assert (
        row.provider_id in listed[1]["evidence"] and "refund 20.00" in listed[1]["journal_entries"]
    )
    names = {"desk": ours.reference, "outside": row.provider_id.lower()}
    drawn = set()
    for seed in "abcdefgh":
        [only] = table(pack(size=1, seed=seed).read("refunds.csv"))
        ranks = {
            k: hashlib.sha256(f"{seed}\n{name}".encode()).digest() for k, name in names.items()
        }
        assert only["origin"] == min(ranks, key=ranks.get)
        drawn.add(only["origin"])
    assert "outside" in drawn
    named = pack(references=row.provider_id)
    [timeline] = [name for name in named.namelist() if name.endswith("timeline.csv")]
    assert b"Booked $20.00" in named.read(timeline)


@pytest.mark.parametrize("provider_name", ["stripe", "paypal"])
def test_a_shared_accounts_month_is_all_booked(desk, bring_report):
    desk.configure_account(mode="shared")
    month = Period.month_of(desk.clock.now().date())
    desk.sent()
    outside(desk)

    bring_report(month)

    assert totals(month) == [(100_00, 120_00, 120_00)]
    [difference] = figures(month).differences
    assert (difference.why, difference.is_explained) == ("Made outside the desk, and booked.", True)


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_with_no_lookup_a_webhook_books_it_and_the_page_offers_none(desk, api, as_):
    desk.provider.add_outside_refund(desk.payment(), 20_00)
    deliver(desk)
    row = ProviderRefund.objects.get()
    assert journal() == [("refund", 20_00)]
    assert "/lookup/" not in as_("operator").get("outside_refund", row.pk).text
    assert refusal(api.post("operator", f"outside-refunds/{row.pk}/lookup/"))[1] == "no_lookup"


def test_a_booked_one_that_no_report_shows_keeps_the_month_open(desk, bring_report, monkeypatch):
    desk.configure_account(mode="shared")
    month = Period.month_of(desk.clock.now().date())
    desk.sent()
    without_it = desk.provider.settlement_report(month.start, month.end)
    outside(desk)
    monkeypatch.setattr(desk.provider, "settlement_report", lambda *_: without_it)

    bring_report(month)

    assert [each.is_explained for each in figures(month).differences] == [False]


def test_the_queue_looks_up_the_ticked_ones(desk, as_):
    row, operator = outside(desk, status="pending"), as_("operator")
    desk.provider.settle(row.provider_id)

    reply = operator.post("case_actions", action="look_up_outside", row=[row.cases.get().pk])
    run_tasks()

    results = operator.get("action_results", reply.resolver_match.kwargs["run_id"])
    assert f"{row.provider_id} stands as succeeded" in results.words
    assert journal() == [("refund", 20_00)]


def test_a_failed_one_offers_a_filled_in_request_unless_the_account_is_watched(desk, as_):
    row, requester = outside(desk, status="failed"), as_("requester")
    asked = {"account": "stripe", "payment": row.payment.provider_id, "amount": "20.00"}
    link = "/request/?" + "&amp;".join(f"{name}={value}" for name, value in asked.items())
    assert link in requester.get("outside_refund", row.pk).text
    assert asked.items() <= requester.get("request", **asked).context["form"].initial.items()
    desk.configure_account(mode="watch")
    assert link not in requester.get("outside_refund", row.pk).text


def apply(visitor, row, refund, amount):
    return visitor.post("outside_apply", row.pk, refund=refund.pk, amount=amount, note="By support")


def outstanding(refund):
    return Balance.objects.get(reference=refund.reference).outstanding_minor


def test_two_people_apply_it_and_its_return_reopens_the_balance(desk, as_):
    desk.configure_account(mode="shared")
    owed, operator = failed(desk, "56.00"), as_("operator")
    row = outside(desk, 50_00, payment=owed.payment_reference)
    offered = operator.get("outside_refund", row.pk).context["settles"]
    assert offered == [(owed, Money(50_00, "USD"))]
    apply(operator, row, owed, "50.01")
    assert not Adjustment.objects.exists()

    apply(operator, row, owed, "50"), apply(operator, row, owed, "50")
    adjustment = Adjustment.objects.get()
    assert outstanding(owed) == 56_00
    with pytest.raises(NotAllowed):
        confirm_adjustment(adjustment_id=adjustment.pk, actor=desk.cast.operator)
    confirm_adjustment(adjustment_id=adjustment.pk, actor=desk.cast.approver)

    assert outstanding(owed) == 6_00
    assert (
        JournalEntry.objects.filter(credit_account="stripe clearing").get().provider_refund == row
    )
    page = operator.get("outside_refund", row.pk)
    assert "applied by operator and approver" in page.words and not page.context["settles"]

    desk.provider.fail(row.provider_id)
    desk.clock.advance(seconds=1)
    operator.post("outside_lookup", row.pk)

    assert outstanding(owed) == 56_00
    assert "failed" in desk.open_cases(owed)
    assert "no longer counts" in operator.get("outside_refund", row.pk).words


def test_it_settles_one_reference_only(desk, as_):
    desk.configure_account(mode="shared")
    first = failed(desk, "20.00")
    second = failed(desk, "25.00", payment=first.payment_reference)
    row = outside(desk, 50_00, payment=first.payment_reference)
    apply(as_("operator"), row, first, "20"), apply(as_("second_operator"), row, second, "25")
    one, other = Adjustment.objects.order_by("pk")

    confirm_adjustment(adjustment_id=one.pk, actor=desk.cast.approver)
    with pytest.raises(Conflict, match="applied to a reference already"):
        confirm_adjustment(adjustment_id=other.pk, actor=desk.cast.approver)

    assert (outstanding(first), outstanding(second)) == (0, 25_00)
