from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from refunds.simulator import NotSupported, Simulator
from tests.simulator.callers import Stripe

on_stripe = pytest.mark.parametrize("name", ["stripe"])
with_lookup = pytest.mark.parametrize("name", ["stripe", "fragment", "paypal"])


def is_lost(caller, payment, key):
    try:
        caller.send(payment, key, 1)
    except httpx.TransportError:
        return True
    return False


def test_a_lost_reply_leaves_a_refund_and_is_kept(provider, caller, payment):
    provider.inject("lost_reply")

    assert is_lost(caller, payment, "a")
    (refund,), (withheld,) = provider.all_refunds(), provider.withheld_replies()
    assert refund.id.encode() in withheld
    assert not is_lost(caller, payment, "a")
    assert [(r.key, r.fault) for r in provider.requests("send")] == [
        ("a", "lost_reply"),
        ("a", None),
    ]


def test_a_lost_request_leaves_nothing(provider, caller, payment):
    provider.inject("lost_request")

    assert is_lost(caller, payment, "a")
    assert provider.all_refunds() == []


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500, 503])
def test_a_refusal_makes_nothing_and_leaves_the_key_free(provider, caller, payment, status):
    provider.inject("refuse", status=status, retry_after=7)
    refusal = caller.send(payment)

    assert caller.refund_id(refusal) is None
    assert refusal.status_code == status or provider.name == "fragment"
    assert refusal.headers["Retry-After"] == "7"
    assert provider.all_refunds() == []
    assert caller.refund_id(caller.send(payment))


@on_stripe
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("truncated_body", httpx.RemoteProtocolError),
        ("html_body", ValueError),
        ("error_after_refund", httpx.HTTPStatusError),
        ("hang", httpx.ReadTimeout),
        ("hanging_body", httpx.ReadTimeout),
    ],
)
def test_a_spoiled_reply_hides_a_refund(provider, caller, payment, fault, error):
    provider.inject(fault)
    gate = provider.block_next_send(after_refunding=True)
    gate.release()
    if error is httpx.ReadTimeout:
        caller.http.timeout = httpx.Timeout(5, read=0.1)

    with pytest.raises(error):
        caller.send(payment).raise_for_status().json()
    gate.wait_until_blocked()
    assert len(provider.all_refunds()) == 1


@on_stripe
def test_a_dripping_body_keeps_coming(provider, caller, payment):
    provider.inject("dripping_body")

    with caller.http.stream("POST", "/v1/refunds", data={"payment_intent": payment}) as reply:
        chunks = reply.iter_raw()
        start = next(chunks) + next(chunks)
        assert start.startswith(b'{"')
        assert len(start) < int(reply.headers["Content-Length"])


@pytest.mark.parametrize(
    ("fault", "field"),
    [
        ("wrong_amount", "amount_minor"),
        ("wrong_currency", "currency"),
        ("wrong_payment", "payment_id"),
        ("stay_pending", "status"),
        ("fail_at_once", "status"),
    ],
)
def test_a_refund_can_differ_in_one_thing(provider, caller, payment, fault, field):
    if (provider.name, fault) == ("fragment", "wrong_currency"):
        with pytest.raises(NotSupported):
            provider.inject(fault)
        return
    provider.inject(fault)
    caller.send(payment)

    (refund,) = provider.all_refunds()
    asked = {"amount_minor": 2500, "currency": "USD", "payment_id": payment, "status": "succeeded"}
    assert [name for name, value in asked.items() if getattr(refund, name) != value] == [field]
    assert refund.marker == "k1"


@with_lookup
def test_a_lookup_can_lag_behind_a_lost_reply(provider, caller, payment, clock):
    provider.inject("lost_reply")
    provider.inject("lagging_lookup", seconds=60)

    assert is_lost(caller, payment, "a")
    assert caller.listed(payment) == []
    clock.advance(seconds=60)
    assert caller.listed(payment) == [provider.all_refunds()[0].id]


@with_lookup
def test_a_failing_lookup_spares_sends(provider, caller, payment):
    provider.inject("failing_lookup", skip=1)
    refund_id = caller.refund_id(caller.send(payment))

    assert caller.listed(payment) == [refund_id]
    with pytest.raises(httpx.HTTPStatusError):
        caller.listed(payment)
    assert caller.listed(payment) == [refund_id]
    assert (provider.call_count("send"), provider.call_count("lookup")) == (1, 3)


@on_stripe
def test_pending_refunds_settle_and_fail_by_the_clock(provider, caller, payment, clock):
    provider.start_refunds_as("pending", settle_after=30)
    provider.inject("stay_pending")
    provider.inject("fail_later", skip=2, seconds=60)
    for key in "abc":
        caller.send(payment, key)

    seen = []
    for _ in range(3):
        seen.append("".join(refund.status[0] for refund in provider.all_refunds()))
        clock.advance(seconds=30)
    assert seen == ["ppp", "pss", "psf"]


@on_stripe
def test_a_fault_can_follow_a_payment_and_spare_replays(provider, caller, payment):
    other = provider.add_payment(100_00)
    provider.inject("lost_reply", payment=payment, times="always", new_keys_only=True)

    assert not is_lost(caller, other, "x")
    assert [is_lost(caller, payment, key) for key in "aabb"] == [True, False, True, False]


def test_a_seed_fixes_ids_and_chance_faults():
    def run(seed):
        with Simulator(seed=seed) as simulator:
            provider = simulator.provider("stripe")
            provider.inject("lost_reply", probability=0.5)
            payment, caller = provider.add_payment(100_00), Stripe(provider)
            with caller.http:
                return payment, [is_lost(caller, payment, f"k{n}") for n in range(20)]

    assert run(1) == run(1)
    assert run(1)[1] != run(2)[1]


@on_stripe
@pytest.mark.parametrize("after_refunding", [False, True])
def test_a_blocked_send_waits_for_its_release(provider, caller, payment, after_refunding):
    gate = provider.block_next_send(after_refunding=after_refunding)

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(caller.send, payment)
        gate.wait_until_blocked()
        assert len(caller.listed(payment)) == after_refunding
        assert not sending.done()
        gate.release()
        assert sending.result().is_success
    assert len(provider.all_refunds()) == 1


@on_stripe
@pytest.mark.parametrize(
    ("how", "error"),
    [
        ("refuse", httpx.ConnectError),
        ("reset", httpx.RemoteProtocolError),
        ("503", httpx.HTTPStatusError),
    ],
)
def test_an_outage_hits_one_account_and_ends(simulator, provider, caller, payment, how, error):
    neighbour = simulator.provider("stripe", account="b")
    caller.listed(payment)  # Leaves a kept-alive connection.
    provider.go_down(how)

    with pytest.raises(error):
        caller.send(payment).raise_for_status()
    with (other := Stripe(neighbour)).http:
        assert other.send(neighbour.add_payment(100_00)).is_success
    assert provider.all_refunds() == []
    provider.come_up()
    assert caller.send(payment).is_success


def test_credentials_are_checked(provider, caller, payment):
    provider.read_only()
    assert caller.send(payment).status_code == 403
    provider.refuse_credentials()
    assert caller.send(payment).status_code == 401
    provider.clear_faults()
    caller.http.headers = {}
    assert caller.send(payment).status_code == 401
    assert provider.all_refunds() == []


@pytest.mark.parametrize("name", ["fragment", "paypal"])
def test_an_expired_token_must_be_replaced(provider, caller, payment):
    provider.expire_tokens()
    assert caller.send(payment).status_code == 401
    caller.sign_in()
    assert caller.refund_id(caller.send(payment))


def test_the_rate_limit_follows_the_clock(provider, caller, payment, clock):
    provider.set_rate_limit(2, retry_after=3)
    *allowed, refused = (caller.send(payment, key) for key in "abc")

    assert all(reply.is_success for reply in allowed)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "3")
    assert provider.call_times("rate_limited") == [clock().timestamp()]
    clock.advance(seconds=1)
    assert caller.send(payment, "c").is_success


def test_a_low_balance_pays_nothing_until_it_ends(provider, caller, payment, name):
    provider.low_balance()
    caller.send(payment)
    during = [refund.status for refund in provider.all_refunds()]
    provider.low_balance(False)

    after = [refund.status for refund in provider.all_refunds()]
    expected = {"stripe": (["pending"], ["succeeded"]), "adyen": (["failed"], ["failed"])}
    assert (during, after) == expected.get(name, ([], []))


@pytest.mark.parametrize("name", ["stripe", "adyen", "paypal"])
def test_a_disputed_payment_is_not_refunded(provider, caller, payment):
    provider.dispute(payment)
    caller.send(payment)

    assert {refund.status for refund in provider.all_refunds()} <= {"failed"}


@on_stripe
@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda p: p.inject("lost_replies"), "Unknown fault"),
        (lambda p: p.inject("lost_reply", on="sends"), "Unknown kind"),
        (lambda p: p.inject("lost_reply", times=0), "at least 1"),
        (lambda p: p.inject("lost_reply", payment="pi_none"), "no payment"),
        (lambda p: p.add_payment(1.5), "whole number"),
        (lambda p: p.add_payment(150, "MGA"), "whole MGA"),
        (lambda p: p.ledger_entries(), "no ledger"),
        (lambda p: p.call_count("sends"), "Unknown kind"),
    ],
)
def test_a_mistaken_order_is_refused_by_name(provider, mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake(provider)


def test_already_refunded_is_said_in_the_providers_words(provider, caller, payment, name):
    provider.inject("already_refunded")

    assert (
        caller.code(caller.send(payment))
        == {
            "stripe": "charge_already_refunded",
            "fragment": "refund_exceeds_payment",
            "adyen": "137",
            "paypal": "CAPTURE_FULLY_REFUNDED",
        }[name]
    )
    assert provider.all_refunds() == []


@on_stripe
@pytest.mark.parametrize(
    "stall", [lambda p: p.go_down("hang"), lambda p: p.set_latency(60)], ids=["hang", "latency"]
)
def test_a_stalled_account_outlasts_the_caller(provider, caller, payment, stall):
    stall(provider)
    caller.http.timeout = httpx.Timeout(5, read=0.1)

    with pytest.raises(httpx.ReadTimeout):
        caller.listed(payment)


@on_stripe
def test_settling_what_is_pending_leaves_failures(provider, payment):
    for status in ("pending", "failed"):
        provider.add_outside_refund(payment, 1, status=status)
    provider.settle_pending()

    assert [refund.status for refund in provider.all_refunds()] == ["succeeded", "failed"]
