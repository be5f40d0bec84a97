"""A debt through the API, where it meets returns, restores, closed months and each provider."""

from datetime import timedelta

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds import clock
from refunds.models import Account, Case, JournalEntry, Refund
from refunds.project.backups import replaced
from refunds.queries.restores import awaiting_release
from refunds.services import lookups
from refunds.services.restores import hold_unsettled
from tests.admin.conftest import Visitor
from tests.batches.files import imported, rows_for
from tests.batches.test_corrected_files import approve
from tests.support import inbound, restores
from tests.support.books import ledger
from tests.support.providers import ADAPTERS

WIRE = {"kind": "paid_another_way", "method": "bank_transfer", "external_reference": "TRF-7"}


@pytest.fixture(autouse=True)
def verified(desk):
    yield
    assert list(find_breaches()) == []


def ask(api, refund, action, **body):
    return api.post("operator", f"refunds/{refund.pk}/{action}/", **body)


def made(reply):
    assert reply.status_code == 201, reply.content
    return Refund.objects.get(pk=reply.json()["id"])


def send(desk, refund, fault=None):
    desk.work()
    desk.approve(refund)
    if fault:
        desk.provider.inject(fault)
    desk.work()
    inbound.deliver(desk)
    refund.refresh_from_db()
    return refund


def refused(desk, amount="56.00"):
    desk.provider.inject("refuse", status=400)
    return desk.sent(amount)


def adjust(api, refund, amount, **terms):
    reply = ask(api, refund, "adjustments", amount=amount, note="Ticket 7", **terms)
    assert reply.status_code == 201, reply.content
    assert api.post("approver", f"adjustments/{reply.json()['id']}/confirm/").status_code == 200


def outstanding(api):
    return [each["outstanding"] for each in api.results("balances/", open="true")]


def at_provider(desk):
    return [each.amount_minor for each in desk.provider.all_refunds() if each.status != "failed"]


def part_paid(api, desk):
    """$1 of $56."""
    return send(desk, made(ask(api, refused(desk), "replace", amount="1.00")))


@pytest.mark.parametrize("provider_name", ADAPTERS)
def test_a_debt_is_settled_in_four_parts_on_every_provider(api, desk):
    small = part_paid(api, desk)
    assert outstanding(api) == ["55.00"]
    adjust(api, small, "20.00", **WIRE)
    adjust(api, small, "5.00", kind="waived")
    assert ask(api, small, "pay-the-rest", amount="30.01").status_code == 409
    send(desk, made(ask(api, small, "pay-the-rest")))
    assert (outstanding(api), at_provider(desk), desk.open_cases()) == ([], [1_00, 30_00], [])


def test_a_returned_part_is_replaced_only_as_far_as_the_rest_leaves_room(api, desk):
    small = part_paid(api, desk)
    send(desk, made(ask(api, small, "pay-the-rest")), "stay_pending")
    desk.provider.fail(small.provider_refund_id)
    inbound.deliver(desk)

    assert ask(api, small, "replace", amount="56.00").status_code == 409
    send(desk, made(ask(api, small, "replace")))
    assert at_provider(desk) == [55_00, 1_00]


def test_a_whole_replacement_is_held_if_the_rest_is_approved_after_it_was_requested(api, desk):
    small = part_paid(api, desk)
    rest = made(ask(api, small, "pay-the-rest"))
    desk.provider.fail(small.provider_refund_id)
    inbound.deliver(desk)
    whole = made(ask(api, small, "replace", amount="56.00"))
    send(desk, rest, "stay_pending")
    send(desk, whole)
    assert (at_provider(desk), bool(whole.hold)) == ([55_00], True)


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_rest_that_may_be_repaired_is_not_paid_again_under_any_name(api, desk):
    small = part_paid(api, desk)
    rest = send(desk, made(ask(api, small, "pay-the-rest")))
    for each in (rest, small):
        desk.clock.advance(hours=1)
        desk.provider.fail(each.provider_refund_id, reason="" if each is rest else "reversed")
        inbound.deliver(desk)
    assert ask(api, rest, "adjustments", amount="55.00", note="Wired", **WIRE).status_code == 409
    assert ask(api, small, "replace", amount="56.00").status_code == 409
    send(desk, made(ask(api, small, "replace")))
    desk.clock.advance(hours=1)
    desk.provider.repair(rest.provider_refund_id)
    inbound.deliver(desk)
    assert (outstanding(api), at_provider(desk)) == ([], [55_00, 1_00])


def test_closing_a_case_does_not_waive_money_that_is_recorded_as_wired(api, desk):
    refund = refused(desk)
    wire = ask(api, refund, "adjustments", amount="30.00", note="Wired", **WIRE).json()["id"]
    close, body = f"cases/{Case.objects.get().pk}/close/", {"resolution": "not_owed", "note": "No"}
    assert api.post("operator", close, **body).status_code == 409

    api.post("approver", f"adjustments/{wire}/confirm/")
    assert [api.post(who, close, **body).status_code for who in ("operator", "approver")] == [
        200
    ] * 2
    assert ledger() == {"Refunds": 30_00, "Bank": -30_00}


def test_after_a_restore_the_rest_waits_for_a_release(api, desk):
    small = part_paid(api, desk)
    api.token("approver")  # So that the backup has it.
    restores.forget(desk, lambda: adjust(api, small, "55.00", **WIRE))
    restores.end_the_wait(desk)

    assert ask(api, small, "pay-the-rest").status_code == 409
    assert list(awaiting_release()) == [small]
    page = Visitor(desk.cast.approver).get("refund", small.pk).words
    assert "may have been stopped or paid another way" in page
    assert api.post("approver", f"refunds/{small.pk}/release/").status_code == 200
    send(desk, made(ask(api, small, "pay-the-rest")))
    assert at_provider(desk) == [1_00, 55_00]


def test_a_restore_tells_of_a_transfer_that_only_the_replaced_database_knew(api, desk):
    refund, seen = refused(desk), []
    api.token("approver")  # So that the backup has it.

    def wire():
        adjust(api, refund, "56.00", **WIRE)
        seen.append(replaced.read(backup_taken_at=clock.now()))

    restores.forget(desk, wire)
    hold_unsettled(unchanged=replaced.keep_references(*seen))

    refund.refresh_from_db()
    assert "recorded order-1-return ($56.00) as paid another way" in refund.restore_hold


def test_a_transfer_in_a_closed_month_is_posted_on_the_first_open_day(api, desk):
    refund, today = refused(desk), clock.local_date(clock.now())
    Account.objects.update(closed_through=today - timedelta(days=1))
    adjust(api, refund, "56.00", date=str(today - timedelta(days=40)), **WIRE)
    assert JournalEntry.objects.get(kind="paid_another_way").posted_on == today


def test_a_mistyped_year_is_refused(api, desk):
    reply = ask(api, refused(desk), "adjustments", amount="1", note="x", date="0026-01-02", **WIRE)
    assert (reply.json().get("error") or {}).get("field") == "date"


@pytest.mark.parametrize(
    ("provider_name", "other"),
    [("stripe", "fragment"), ("fragment", "stripe"), ("adyen", "paypal")],
)
def test_a_partly_waived_debt_follows_its_correction_to_another_account(api, desk, other):
    refund, there = refused(desk), desk.simulator.provider(other)
    desk.add_account(other, there)
    adjust(api, refund, "6.00", kind="waived")
    send(desk, made(ask(api, refund, "replace", account=other, payment=there.add_payment(90_00))))
    assert ([each.amount_minor for each in there.all_refunds()], outstanding(api)) == ([50_00], [])


def test_a_rejected_replacement_leaves_the_debt_and_its_case(api, desk):
    second = made(ask(api, refused(desk), "replace", amount="90.00"))
    assert api.post("approver", f"refunds/{second.pk}/reject/", note="Too much").status_code == 200
    assert (outstanding(api), desk.open_cases()) == (["56.00"], ["failed"])
    adjust(api, second, "56.00", **WIRE)
    assert (ask(api, second, "replace").status_code, desk.open_cases()) == (409, [])


def test_a_refund_made_on_the_old_payment_despite_its_refusal_shows_as_overpaid(api, desk):
    first = refused(desk)
    send(desk, made(ask(api, first, "replace", payment=desk.payment())))
    desk.provider.add_outside_refund(first.payment_reference, 56_00, marker=first.key)
    lookups.look_up_payment(account=desk.account, payment_id=first.payment_reference, options={})
    assert (outstanding(api), desk.open_cases()) == (["-56.00"], ["account", "duplicate"])


@pytest.mark.parametrize("is_down", [False, True])
def test_a_correction_reads_the_old_payment_too_but_does_not_wait_for_it(api, desk, is_down):
    first, there = refused(desk), desk.simulator.provider("paypal")
    desk.add_account("paypal", there)
    second = made(ask(api, first, "replace", account="paypal", payment=there.add_payment(90_00)))
    desk.approve(second)
    if is_down:
        desk.provider.go_down()
    else:
        desk.provider.add_outside_refund(first.payment_reference, 56_00, marker=first.key)
    desk.work()
    assert at_provider(desk) + [each.amount_minor for each in there.all_refunds()] == [56_00]


def test_a_proposal_to_close_falls_when_more_comes_to_be_owed(api, desk):
    refund = refused(desk)
    outside = desk.provider.add_outside_refund(refund.payment_reference, 50_00)
    ask(api, refund, "lookup")
    terms = {"method": "outside_refund", "external_reference": outside.id}
    adjust(api, refund, "50.00", **WIRE | terms)
    close = f"cases/{Case.objects.get(kind='failed').pk}/close/"
    assert api.post("operator", close, resolution="not_owed", note="Postage").status_code == 200

    desk.provider.fail(outside.id)
    inbound.deliver(desk)
    api.post("approver", close, resolution="not_owed")

    assert outstanding(api) == ["56.00"]


def test_a_corrected_file_pays_only_what_a_transfer_left(api, desk):
    rows = rows_for(desk, 2)
    desk.provider.inject("fail_at_once", payment=rows[0]["payment"])
    approve(desk, imported(desk, rows).batch)
    adjust(api, Refund.objects.get(state="failed"), "15.00", **WIRE)

    imported(desk, rows)
    assert Refund.objects.count() == 2
    rows[0]["amount"] = "25.00"
    approve(desk, imported(desk, rows).batch)
    assert (sorted(at_provider(desk)), outstanding(api)) == ([25_00, 40_00], [])
