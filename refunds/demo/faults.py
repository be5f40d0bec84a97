"""Named payments, each of which goes wrong in its own way on every refund."""

from dataclasses import dataclass
from functools import partial

from refunds.demo.stage import Stage
from refunds.models import Account
from refunds.store import circuit_breaker
from refunds.store.commit import commit

AMPLE_MINOR = 1_000_000_00
FAILS_AFTER_SECONDS = 30


@dataclass(frozen=True)
class NamedPayment:
    account: str
    id: str
    story: str
    fault: str = ""
    currency: str = "USD"


_LOST_REPLY = "The refund is made, and the reply is lost"
_LOST_REQUEST = "The request never arrives"
_RETURNED = f"The bank returns it {FAILS_AFTER_SECONDS} s on"
PAYMENTS = [
    NamedPayment("stripe-us", "pi_ok", "Nothing goes wrong"),
    NamedPayment("stripe-us", "pi_lost_reply", _LOST_REPLY, "lost_reply"),
    NamedPayment("stripe-us", "pi_lost_request", _LOST_REQUEST, "lost_request"),
    NamedPayment("stripe-us", "pi_server_error", "Error 500, also on a replay", "cached_500"),
    NamedPayment("stripe-us", "pi_refused", "The provider refuses", "refuse"),
    NamedPayment("stripe-us", "pi_fails_later", _RETURNED, "fail_later"),
    NamedPayment("stripe-us", "pi_disputed", "It is disputed, so the refund is held"),
    NamedPayment(
        "stripe-short-keys", "pi_expired_key", "Lost, and its key expires", "lost_request"
    ),
    NamedPayment("fragment", "lost-reply", _LOST_REPLY, "lost_reply"),
    NamedPayment("fragment", "lost-request", _LOST_REQUEST, "lost_request"),
    NamedPayment("adyen", "LOSTREQUEST", _LOST_REQUEST, "lost_request", "EUR"),
    NamedPayment("paypal", "LOSTREPLY", _LOST_REPLY, "lost_reply"),
]
_UNHEARD = {(each.account, each.id) for each in PAYMENTS if each.fault == "lost_reply"}


def add_named_payments(stage: Stage) -> None:
    for payment in PAYMENTS:
        provider = stage.providers[payment.account]
        provider.add_payment(AMPLE_MINOR, payment.currency, id=payment.id, customer="Demo Buyer")
        if payment.fault:
            provider.inject(
                payment.fault,
                payment=payment.id,
                times="always",
                new_keys_only=True,
                seconds=FAILS_AFTER_SECONDS if payment.fault == "fail_later" else None,
            )
    stage.providers["stripe-us"].dispute("pi_disputed")


def relay_webhooks(stage: Stage) -> None:
    """Where the reply is lost, so is the webhook. It would end the doubt before anyone saw it."""
    for account, provider in stage.providers.items():
        for hook in provider.take_webhooks():
            if (account, hook.payment_id) not in _UNHEARD:
                stage.deliver(account, hook)


def excuse_faults() -> None:
    """Five lost replies in a row would be an outage to the desk, and it would stop sending."""
    for name in Account.objects.filter(failed_sends__gt=0).values_list("pk", flat=True):
        commit(partial(circuit_breaker.note_recovery, name=name))
