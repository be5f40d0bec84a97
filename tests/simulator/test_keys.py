from datetime import timedelta

import httpx
import pytest

RETENTION = {"stripe": 1, "fragment": 1, "adyen": 7, "paypal": 0.25}
KEY_IN_USE = {
    "stripe": "idempotency_key_in_use",
    "fragment": "ik_in_use",
    "adyen": "704",
    "paypal": "PREVIOUS_REQUEST_IN_PROGRESS",
}


def test_a_key_gives_one_refund_and_a_new_key_another(provider, caller, payment):
    first, again, other = (caller.refund_id(caller.send(payment, key)) for key in "aab")

    assert first == again
    assert [(r.id, r.marker, r.amount_minor, r.status) for r in provider.refunds_for(payment)] == [
        (first, "a", 2500, "succeeded"),
        (other, "b", 2500, "succeeded"),
    ]


def test_a_key_refunds_again_once_its_retention_ends(provider, caller, payment, clock, name):
    caller.send(payment)
    clock.at += timedelta(days=RETENTION[name], seconds=-1)
    caller.send(payment)
    assert len(provider.refunds_for(payment)) == 1

    clock.advance(seconds=1)
    caller.send(payment)
    assert len(provider.refunds_for(payment)) == 2


@pytest.mark.parametrize("forget", ["prune_keys", "ignore_keys"])
def test_a_forgotten_key_refunds_again(provider, caller, payment, forget):
    caller.send(payment)
    getattr(provider, forget)()
    caller.send(payment)

    assert provider.refund_counts() == {payment: 2}


def test_a_changed_request_makes_no_second_refund(provider, caller, payment, name):
    first = caller.refund_id(caller.send(payment))
    changed = caller.send(payment, amount=2600)

    assert caller.refund_id(changed) == (first if name in ("adyen", "paypal") else None)
    assert [refund.amount_minor for refund in provider.all_refunds()] == [2500]


def test_a_running_request_holds_its_key(provider, caller, payment, name):
    provider.inject("still_running")
    with pytest.raises(httpx.TransportError):
        caller.send(payment)

    assert caller.code(caller.send(payment)) == KEY_IN_USE[name]
    assert provider.all_refunds() == []
    assert provider.land_delayed() == 1
    assert [caller.refund_id(caller.send(payment))] == [r.id for r in provider.all_refunds()]


def test_a_cached_500_answers_replays_and_makes_nothing(provider, caller, payment):
    provider.inject("cached_500")
    first = caller.send(payment)
    provider.land_delayed()

    assert caller.refund_id(first) is None
    assert caller.send(payment).content == first.content
    assert provider.all_refunds() == []


def test_a_refund_can_appear_hours_after_its_500(provider, caller, payment, clock, name):
    provider.inject("cached_500_then_refund", seconds=7200)
    caller.send(payment)
    clock.advance(seconds=7199)
    assert provider.all_refunds() == []

    clock.advance(seconds=1)
    (refund,) = provider.all_refunds()
    replayed = caller.refund_id(caller.send(payment))
    assert replayed == (None if name in ("stripe", "adyen") else refund.id)
    assert len(provider.all_refunds()) == 1


@pytest.mark.parametrize(("pruned", "refunds"), [(False, 1), (True, 2)])
def test_a_request_that_lands_after_its_replay(provider, caller, payment, pruned, refunds):
    provider.inject("delayed_request")
    with pytest.raises(httpx.TransportError):
        caller.send(payment)
    assert provider.all_refunds() == []
    caller.send(payment)
    if pruned:
        provider.prune_keys()
    provider.land_delayed()

    assert len(provider.all_refunds()) == refunds


def test_refunds_never_pass_the_payment_and_a_failure_frees_its_amount(provider, caller, payment):
    def live():
        return [r.marker for r in provider.all_refunds() if r.status != "failed"]

    first = caller.refund_id(caller.send(payment, "a", 6000))
    caller.send(payment, "b", 4001)
    caller.send(payment, "c", 4000)
    assert live() == ["a", "c"]

    provider.fail(first)
    caller.send(payment, "d", 6000)
    assert live() == ["c", "d"]
