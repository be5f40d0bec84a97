"""The failure points that webhooks and sweeps answer."""

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import Conflict
from refunds.domain.identity import derive_key
from refunds.models import Refund
from refunds.services import accounts, approving, replaying
from tests.support.books import movements
from tests.support.inbound import deliver, listen, post, sweep
from tests.support.providers import ADAPTERS

LISTING = [name for name, adapter in ADAPTERS.items() if adapter.capabilities.lists_changes]
HEARD_BY = [*((name, "webhook") for name in ADAPTERS), *((name, "sweep") for name in LISTING)]


@pytest.fixture(autouse=True)
def promises_hold(db, make_desk):
    yield
    assert list(find_breaches()) == []


def hear(desk, way):
    deliver(desk) if way == "webhook" else sweep(desk)


def assert_journal(desk, *kinds):
    keeps_own = ADAPTERS[desk.account].capabilities.keeps_own_ledger
    posted = movements().order_by("pk").values_list("kind", flat=True)
    assert list(posted) == ([] if keeps_own else list(kinds))


def succeeded(desk):
    refund = desk.sent()
    deliver(desk)
    assert desk.state(refund) == "succeeded"
    return refund, desk.at_provider(refund)[0]


@pytest.mark.parametrize("order", ["in order", "twice", "backwards"])
def test_f21_webhooks_in_any_order_book_the_refund_once(each_desk, order):
    desk = each_desk
    desk.provider.start_refunds_as("pending")
    refund = desk.sent()
    desk.provider.settle_pending()
    hooks = desk.provider.take_webhooks()

    deliver(desk, {"in order": hooks, "twice": hooks * 2, "backwards": hooks[::-1]}[order])

    assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])
    assert len(desk.at_provider(refund)) == 1
    assert_journal(desk, "refund")


def test_f21_a_webhook_before_the_reply_books_the_refund_once(each_desk, monkeypatch):
    desk, adapter = each_desk, ADAPTERS[each_desk.account]
    send, states = adapter.send, []

    def send_and_hear_first(self, *args, **kwargs):
        reply = send(self, *args, **kwargs)
        deliver(desk)
        listen(desk, seconds=3)
        states.append(Refund.objects.get().state)
        return reply

    monkeypatch.setattr(adapter, "send", send_and_hear_first)
    refund = desk.sent()

    assert (states, refund.state, desk.open_cases()) == (["succeeded"], "succeeded", [])
    assert len(desk.at_provider(refund)) == 1
    assert_journal(desk, "refund")


def test_f21_a_webhook_settles_a_lost_reply(each_desk):
    refund = each_desk.sent(fault="lost_reply")
    deliver(each_desk)

    assert (each_desk.state(refund), each_desk.open_cases()) == ("succeeded", [])
    assert len(each_desk.at_provider(refund)) == 1
    assert_journal(each_desk, "refund")


@pytest.mark.parametrize("provider_name", LISTING)
def test_f21_with_no_webhook_the_end_is_the_same(desk):
    desk.provider.start_refunds_as("pending")
    refund = desk.sent()
    desk.provider.settle_pending()
    sweep(desk)

    assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])
    assert len(desk.at_provider(refund)) == 1
    assert_journal(desk, "refund")


@pytest.mark.parametrize(("provider_name", "way"), HEARD_BY)
def test_f22_a_late_failure_is_reversed_and_not_sent_again(desk, way):
    refund, made = succeeded(desk)
    listen(desk, days=9)
    listen(desk, days=1)
    desk.provider.fail(made.id)

    deliver(desk) if way == "webhook" else listen(desk, days=1)
    desk.work(days=2)

    assert (desk.state(refund), desk.open_cases()) == ("failed", ["late_failure"])
    assert len(desk.at_provider(refund)) == 1
    assert_journal(desk, "refund", "reversal")


def test_f23_an_old_webhook_does_not_undo_a_failure(each_desk):
    desk = each_desk
    desk.provider.start_refunds_as("pending")
    refund = desk.sent()
    desk.provider.settle_pending()
    old = desk.provider.take_webhooks()
    desk.provider.fail(desk.at_provider(refund)[0].id)
    deliver(desk)
    entries = movements().count()
    assert desk.state(refund) == "failed"

    deliver(desk, old)

    assert (desk.state(refund), movements().count()) == ("failed", entries)
    assert len(desk.at_provider(refund)) == 1


@pytest.mark.parametrize(("provider_name", "way"), HEARD_BY)
def test_f24_an_outside_refund_holds_ours_that_waits(desk, way):
    refund = desk.approved()
    desk.provider.add_outside_refund(refund.payment_reference, 100_00)

    hear(desk, way)
    assert desk.open_cases() == ["held", "outside_refund"]
    desk.work(days=1)

    assert (desk.state(refund), refund.provider_refund_id) == ("approved", "")
    assert [made.outside for made in desk.at_provider(refund)] == [True]

    approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver)
    desk.work()
    assert [made.outside for made in desk.at_provider(refund)] == [True, False]


@pytest.mark.parametrize(("provider_name", "way"), HEARD_BY)
def test_f24_an_outside_refund_is_not_taken_for_ours_that_is_unknown(desk, way):
    refund = desk.sent(fault="lost_request")
    desk.provider.add_outside_refund(refund.payment_reference, 100_00)

    hear(desk, way)
    assert desk.open_cases() == ["held", "outside_refund", "unknown"]
    desk.work(hours=1)
    with pytest.raises(Conflict, match="held"):
        replaying.replay(refund_id=refund.pk, actor=desk.cast.operator)

    assert (desk.state(refund), refund.provider_refund_id) == ("unknown", "")
    assert [made.outside for made in desk.at_provider(refund)] == [True]
    assert_journal(desk, "refund")
    assert not movements().filter(refund=refund).exists()


def restored_without_generation_two(desk):
    """The database as the backup had it, and the provider as it became."""
    refund = desk.approved()
    backup_taken_at = desk.clock.now()
    desk.clock.advance(hours=5)
    key = derive_key(payment_id=refund.payment_reference, reference=refund.reference, generation=2)
    desk.provider.add_outside_refund(refund.payment_reference, 100_00, marker=key)
    desk.clock.advance(hours=5)
    accounts.pause_after_restore(backup_taken_at=backup_taken_at)
    return refund, key


@pytest.mark.parametrize("provider_name", LISTING)
def test_f32_after_a_restore_the_sweep_finds_the_generation_that_was_sent(desk):
    refund, key = restored_without_generation_two(desk)

    listen(desk)
    refund.refresh_from_db()
    assert "Another try at this same refund" in refund.hold
    listen(desk, hours=23, minutes=59)
    desk.clock.advance(minutes=2)
    with pytest.raises(Conflict, match="restored"):
        accounts.resume_account(name=desk.account, actor=desk.cast.operator)

    listen(desk)
    accounts.resume_account(name=desk.account, actor=desk.cast.operator)
    desk.work(hours=1)

    assert desk.state(refund) == "approved"
    assert [made.marker for made in desk.at_provider(refund)] == [key]


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_f32_with_no_sweep_a_webhook_holds_the_refund_but_ends_no_wait(desk):
    refund, key = restored_without_generation_two(desk)

    deliver(desk)
    listen(desk, days=2)
    desk.work()

    with pytest.raises(Conflict, match="settlement report"):
        accounts.resume_account(name=desk.account, actor=desk.cast.operator)
    assert (desk.state(refund), bool(refund.hold)) == ("approved", True)
    assert [made.marker for made in desk.at_provider(refund)] == [key]


@pytest.mark.parametrize("other", ["payment", "merchant", "mode"])
def test_f33_a_signed_webhook_about_something_else_resolves_nothing(each_desk, other, caplog):
    desk = each_desk
    refund = desk.sent(fault="lost_request")
    hook = desk.provider.forge_webhook(
        refund.payment_reference, 100_00, marker=refund.key, other=other
    )

    assert post(desk, hook).status_code == 200
    for _ in range(6):
        listen(desk, minutes=11)

    assert (desk.state(refund), refund.provider_refund_id) == ("unknown", "")
    assert desk.at_provider(refund) == []
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
    assert_journal(desk)
