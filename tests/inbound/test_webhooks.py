import hmac
from types import SimpleNamespace

import orjson
import pytest
from Adyen.util import generate_notification_sig
from django.db import OperationalError
from django.test import Client

from reconciliation.inbound import provider_events
from reconciliation.inbound.webhooks import MAX_BYTES
from reconciliation.models import StoredNotice
from refunds.models import Case, Payment
from refunds.services import approving, cases, requesting
from refunds.store import lookup_results
from tests.support.books import movements
from tests.support.inbound import deliver, listen, post


def stripe_event(desk, kind, content):
    body = orjson.dumps({"id": "evt_own", "type": kind, "data": {"object": content}})
    at, secret = int(desk.clock.now().timestamp()), desk.provider.account_config()["webhook_secret"]
    signature = hmac.digest(secret.encode(), f"{at}.".encode() + body, "sha256").hex()
    headers = {"Stripe-Signature": f"t={at},v1={signature}"}
    return SimpleNamespace(body=body, headers=headers)


def late_failure(desk):
    refund = desk.sent()
    deliver(desk)
    desk.provider.fail(desk.at_provider(refund)[0].id)
    return refund, desk.provider.take_webhooks()[0]


def test_a_changed_body_is_refused_and_nothing_is_stored(each_desk):
    refund = each_desk.sent()
    hook = each_desk.provider.take_webhooks()[0]
    changed = hook.body.replace(refund.key.encode(), refund.key[:-1].encode() + b"2")

    assert post(each_desk, hook, body=changed).status_code == 400
    assert not StoredNotice.objects.exists()


def test_each_refusal_names_its_cause(desk):
    desk.sent()
    hook = desk.provider.take_webhooks()[0]
    answers = [
        Client().get("/webhooks/stripe/", headers={"host": "localhost"}),
        post(desk, hook, account="nobody"),
        post(desk, hook, body=b" " * (MAX_BYTES + 1)),
    ]
    desk.configure_account(webhook_secret=[])
    answers.append(post(desk, hook))

    assert [answer.status_code for answer in answers] == [405, 404, 413, 400]
    for answer, cause in zip(answers, ["POST", "account", "1 MB", "webhook_secret"], strict=True):
        assert cause in answer.text
    assert not StoredNotice.objects.exists()


def test_a_webhook_that_cannot_be_stored_is_asked_for_again(desk, monkeypatch):
    def away(*_):
        raise OperationalError

    monkeypatch.setattr(provider_events, "store", away)
    desk.sent()

    assert post(desk, desk.provider.take_webhooks()[0]).status_code == 503


def test_a_repeat_is_stored_once_without_a_call_or_the_customers_data(desk):
    charge = {"id": "ch_1", "billing_details": {"email": "ana@shop.example"}}
    hook = stripe_event(desk, "charge.refunded", charge)

    assert [post(desk, hook).status_code for _ in range(2)] == [200, 200]
    assert "ana@" not in StoredNotice.objects.get().content
    assert desk.provider.call_count() == 0
    listen(desk)
    assert StoredNotice.objects.get().content == ""

    desk.clock.advance(days=51)
    provider_events.forget_old()
    assert not StoredNotice.objects.exists()


def test_an_event_that_the_desk_does_not_use_is_acknowledged(desk):
    assert post(desk, stripe_event(desk, "customer.created", {"id": "cus_1"})).status_code == 200
    assert not StoredNotice.objects.exists()


def test_a_refunds_own_webhooks_cost_no_lookup(each_desk):
    each_desk.sent()
    lookups = each_desk.provider.call_count("lookup")
    deliver(each_desk)

    assert StoredNotice.objects.filter(due_at=None).exists()
    assert each_desk.provider.call_count("lookup") == lookups


def test_a_charges_refunded_total_is_looked_up_only_if_it_is_new(desk):
    refund = desk.sent()
    charge = {"id": "ch_1", "payment_intent": refund.payment_reference, "currency": "usd"}
    lookups = desk.provider.call_count("lookup")
    deliver(desk, [stripe_event(desk, "charge.refunded", charge | {"amount_refunded": 100_00})])
    assert desk.provider.call_count("lookup") == lookups

    StoredNotice.objects.all().delete()
    desk.provider.add_outside_refund(refund.payment_reference, 5_00)
    deliver(desk, [stripe_event(desk, "charge.refunded", charge | {"amount_refunded": 105_00})])
    assert desk.open_cases() == ["outside_refund"]


def test_a_success_that_is_taken_back_is_followed(desk):
    refund = desk.sent()
    desk.provider.require_action(desk.at_provider(refund)[0].id)
    deliver(desk)

    assert desk.state(refund) == "pending"


def test_a_webhook_outlasts_an_outage_and_opens_no_case_of_its_own(desk):
    refund, hook = late_failure(desk)
    desk.provider.go_down("503")
    deliver(desk, [hook])
    calls = desk.provider.call_count()
    listen(desk, seconds=1)
    assert desk.provider.call_count() == calls
    for _ in range(7):
        listen(desk, hours=1)
    assert (desk.state(refund), desk.open_cases()) == ("succeeded", ["sweep"])

    desk.provider.come_up()
    listen(desk, hours=1)
    assert (desk.state(refund), desk.open_cases()) == ("failed", ["late_failure"])


def test_a_poison_event_blocks_no_other_and_reaches_a_person(desk, monkeypatch):
    desk.configure_account(sweep_seconds=10**6)
    (poisoned, first), (other, second) = late_failure(desk), late_failure(desk)
    record = lookup_results.record

    def choke(unit, payment, lookup):
        if payment.record.pk == poisoned.payment_id:
            raise ValueError
        return record(unit, payment, lookup)

    monkeypatch.setattr(lookup_results, "record", choke)
    deliver(desk, [first, second])
    assert (desk.state(poisoned), desk.state(other)) == ("succeeded", "failed")
    for _ in range(6):
        listen(desk, hours=1)
    assert desk.open_cases() == ["late_failure", "mismatch"]

    monkeypatch.setattr(lookup_results, "record", record)
    listen(desk, hours=1)
    assert desk.open_cases() == ["late_failure", "late_failure"]


def test_an_unreadable_event_opens_a_case_that_people_can_close(desk):
    hook = stripe_event(desk, "refund.failed", {"id": "re_1", "amount": "a lot"})
    deliver(desk, [hook, hook])

    case = Case.objects.get()
    assert "unreadable" in case.summary and "evt_own" in case.summary
    for person in (desk.cast.operator, desk.cast.approver):
        cases.close_case(case_id=case.pk, actor=person)
    assert desk.open_cases() == []


@pytest.mark.parametrize("provider_name", ["stripe", "adyen", "paypal"])
def test_a_chargeback_of_a_refunded_payment_opens_a_case(desk):
    refund = desk.sent()
    desk.provider.dispute(refund.payment_reference)
    deliver(desk)

    assert (desk.open_cases(refund), Payment.objects.get().disputed) == (["dispute"], True)


@pytest.mark.parametrize("provider_name", ["adyen"])
class TestWhereTheWebhookIsTheEvidence:
    @pytest.mark.parametrize("reason", ["", "reversed"])
    @pytest.mark.parametrize("order", [(0, 1, 0), (1, 0, 1)])
    def test_a_failure_outranks_the_success_in_any_order(self, desk, reason, order):
        refund = desk.sent()
        desk.provider.fail(desk.at_provider(refund)[0].id, reason=reason)
        hooks = desk.provider.take_webhooks()
        deliver(desk, [hooks[number] for number in order])

        kinds = list(movements().values_list("kind", flat=True))
        assert hooks[1].type == ("REFUNDED_REVERSED" if reason else "REFUND_FAILED")
        assert (desk.state(refund), kinds.count("refund")) == ("failed", kinds.count("reversal"))
        assert desk.open_cases() in (["failed"], ["late_failure"])
        assert len(desk.at_provider(refund)) == 1

    def test_a_refusal_that_turns_into_a_success_holds_the_replacement(self, desk):
        desk.provider.start_refunds_as("pending")
        refund = desk.sent()
        (made,) = desk.at_provider(refund)
        desk.provider.fail(made.id)
        deliver(desk)
        success = desk.provider.forge_webhook(
            made.payment_id, 100_00, marker=refund.key, other=None
        )
        success = resigned(desk, success, pspReference=made.id)
        deliver(desk, [success])

        again = requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.requester).refund
        desk.approve(again)
        desk.work()
        assert desk.open_cases() == ["held", "mismatch"]
        assert len(desk.at_provider(refund)) == 1

    def test_a_webhook_without_our_key_counts_once_a_replay_names_it(self, desk):
        refund = desk.sent(fault="lost_reply")
        deliver(desk, [resigned(desk, desk.provider.take_webhooks()[0], merchantReference="o-1")])
        assert desk.state(refund) == "unknown"

        approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver)
        desk.work(minutes=1)
        assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])
        assert (len(desk.at_provider(refund)), movements().filter(refund=refund).count()) == (1, 1)
        as_outside = movements().filter(refund=None).order_by("pk")
        assert [entry.kind for entry in as_outside] == ["refund", "reversal"]


def resigned(desk, hook, **changes):
    delivery = orjson.loads(hook.body)
    item = delivery["notificationItems"][0]["NotificationRequestItem"]
    item.update(changes)
    key = desk.provider.account_config()["webhook_secret"]
    item["additionalData"]["hmacSignature"] = generate_notification_sig(dict(item), key).decode()
    return SimpleNamespace(body=orjson.dumps(delivery), headers=hook.headers)
