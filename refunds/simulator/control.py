"""The control object, which has the same methods for every provider."""

from collections.abc import Callable, Collection
from copy import copy
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, get_args

from refunds.simulator.books import Payment, Refund, Status
from refunds.simulator.dialects.adyen import Adyen
from refunds.simulator.dialects.base import LedgerEntry, NotSupported, Webhook
from refunds.simulator.dialects.paypal import PayPal
from refunds.simulator.faults import CALL_FAULTS, CALL_KINDS, REFUND_FAULTS, Gate, Rule
from refunds.simulator.gateway import OUTAGES, Gateway, Received
from refunds.simulator.webhook_sender import WebhookSender

P = ParamSpec("P")
T = TypeVar("T")
Method = Callable[Concatenate["Provider", P], T]


def locked(method: Method[P, T]) -> Method[P, T]:
    """Run between two requests, and after whatever has come due on the clock."""

    @wraps(method)
    def call(self: "Provider", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._gateway.lock:
            self._gateway.catch_up()
            return method(self, *args, **kwargs)

    return call


class Provider:
    """One simulated account. Refunds that it returns are copies, which do not change later."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._dialect = gateway.dialect
        self._processor = gateway.processor
        self._books = gateway.processor.books
        self._webhook_sender = WebhookSender(gateway)
        self.name = gateway.dialect.name

    def account_config(self) -> dict[str, Any]:
        """A valid [accounts.NAME] table for this account."""
        return {"provider": self.name, **self._dialect.account_config()}

    def supports(self, feature: str) -> bool:
        """One of: lookup, disputes, report, ledger, connect, requires_action, second_id."""
        return feature in self._dialect.features

    # The books. Amounts are ISO 4217 minor units.

    @locked
    def add_payment(self, /, amount_minor: int, currency: str = "USD", **fields: Any) -> str:
        """Add a captured payment, and return the id to give the desk. `fields` are `Payment`'s."""
        currency = currency.upper()
        self._check_amount(amount_minor, currency)
        if any(map(fields.get, ("connected_account", "destination", "application_fee_minor"))):
            self._require("connect")
        payment = self._processor.new_payment(amount_minor, currency, **fields)
        return self._processor.add_payment(payment).id

    def add_payments(self, count: int, amount_minor: int, currency: str = "USD") -> list[str]:
        return [self.add_payment(amount_minor, currency) for _ in range(count)]

    def other_id(self, payment_id: str) -> str:
        """Stripe's charge, Fragment's id, Adyen's merchant reference or PayPal's order."""
        return self._payment(payment_id).other_id

    @locked
    def refunds_for(self, payment_id: str) -> list[Refund]:
        """Oldest first, with failed ones and those that lookups do not show yet."""
        return [copy(refund) for refund in self._payment(payment_id).refunds]

    @locked
    def all_refunds(self) -> list[Refund]:
        return [copy(refund) for refund in self._books.refunds.values()]

    @locked
    def refund_counts(self) -> dict[str, int]:
        """How many refunds each payment has, of any status."""
        return {payment.id: len(payment.refunds) for payment in self._books.payments_by_time}

    @locked
    def add_outside_refund(
        self,
        payment_id: str,
        amount_minor: int,
        *,
        marker: str = "",
        status: Status = "succeeded",
        created_at: datetime | None = None,
        currency: str | None = None,
    ) -> Refund:
        """A refund made without the desk. It is not checked against what the payment has left."""
        payment = self._payment(payment_id)
        choose("status", status, get_args(Status))
        self._check_amount(amount_minor, currency or payment.currency)
        refund = self._processor.new_refund(
            payment, amount_minor, at=created_at, marker=marker, status=status, outside=True
        )
        refund.currency = currency or payment.currency
        return copy(self._processor.add_refund(refund))

    @locked
    def release_authorisation(self, payment_id: str, amount_minor: int) -> Refund:
        """This much was never captured, and Stripe lists a Refund for it. All of it: cancelled."""
        return self._add_false_refund(payment_id, amount_minor, "release")

    @locked
    def reverse_transfer(self, payment_id: str, amount_minor: int) -> Refund:
        """The platform takes a transfer back, which Stripe lists as a Refund of this payment."""
        return self._add_false_refund(payment_id, amount_minor, "transfer_reversal")

    def _add_false_refund(self, payment_id: str, amount_minor: int, kind: str) -> Refund:
        self._require("false_refunds")
        fields = {"marker": "", "status": "succeeded", "outside": True, "details": {kind: True}}
        payment = self._payment(payment_id)
        refund = self._processor.new_refund(payment, amount_minor, at=None, **fields)
        return copy(self._processor.add_refund(refund))

    @locked
    def settle(self, refund_id: str, *, at: datetime | None = None) -> None:
        self._processor.move(self._unfailed(refund_id), "succeeded", at=at)

    @locked
    def settle_pending(self) -> None:
        for refund in self._books.refunds.values():
            self._processor.settle_if_pending(refund)

    @locked
    def fail(self, refund_id: str, *, reason: str = "", at: datetime | None = None) -> None:
        """Also after success. On Adyen, the reason "reversed" sends REFUNDED_REVERSED."""
        self._processor.move(self._refund(refund_id), "failed", reason, at)

    @locked
    def repair(self, refund_id: str, *, at: datetime | None = None) -> None:
        """Adyen pays a refund after its REFUND_FAILED, and sends the same REFUND event again."""
        self._require("repair")
        refund = self._refund(refund_id)
        if refund.status != "failed" or not refund.has_succeeded or refund.reason == "reversed":
            raise ValueError(f"The refund {refund_id!r} has had no REFUND_FAILED.")
        self._processor.move(refund, "succeeded", at=at)

    @locked
    def drop_order(self, payment_id: str) -> None:
        """Make it a PayPal capture with no order, as a subscription's payment is."""
        self._paypal().sales.add(self._payment(payment_id).id)

    @locked
    def limit_search(self, *, lag_seconds: float = 0, most_rows: int = 10_000) -> None:
        """How far PayPal's search runs behind, and how many rows one query may match."""
        paypal = self._paypal()
        paypal.search_lag, paypal.most_rows = lag_seconds, most_rows

    @locked
    def require_action(self, refund_id: str) -> None:
        """Stripe's way back from succeeded. The books call it pending."""
        self._require("requires_action")
        self._processor.move(self._unfailed(refund_id), "pending", "requires_action")

    @locked
    def dispute(self, payment_id: str, *, at: datetime | None = None) -> None:
        """Charge back the whole payment. New refunds of it are then refused."""
        self._require("disputes")
        change = self._processor.new_change(self._payment(payment_id), at or self._processor.now())
        self._processor.publish(change)

    @locked
    def ledger_entries(self, payment_id: str | None = None) -> list[LedgerEntry]:
        wanted = self._payment(payment_id).id if payment_id else None
        entries = self._dialect.ledger_entries()
        return [copy(entry) for entry in entries if wanted in (None, entry.payment_id)]

    @locked
    def settlement_report(self, start: date, end: date) -> str:
        """CSV from `start` up to, but not including, `end`. A date means its midnight in UTC."""
        return self._dialect.report(_instant(start), _instant(end))

    @locked
    def convert(self, currency: str, *, to: str, rate: str) -> None:
        """From now on, refunds and returns in `currency` settle in `to` at this rate."""
        self._require("report")
        self._processor.conversions[currency] = to, Decimal(rate)

    @locked
    def charge_for_refunds(self, fee_minor: int) -> None:
        """From now on. In the settlement currency, but on PayPal in the refund's own."""
        self._require("report")
        self._processor.refund_fee_minor = fee_minor

    @locked
    def close_batch(self, day: date) -> Webhook:
        """Adyen makes the report of this UTC day's batch, and gives its REPORT_AVAILABLE."""
        if not isinstance(self._dialect, Adyen):
            raise NotSupported(f"{self.name} announces no reports.")
        return self._dialect.close_batch(_instant(day))

    # Faults

    @locked
    def inject(
        self,
        /,
        fault: str,
        *,
        times: int | Literal["always"] | None = None,
        payment: str | None = None,
        on: str | None = None,
        **options: Any,
    ) -> None:
        """Arrange a fault once, or without limit if it has a probability. See `Rule`'s options."""
        choose("fault", fault, (*CALL_FAULTS, *REFUND_FAULTS))
        if on is not None:
            choose("kind of call", on, CALL_KINDS if fault in CALL_FAULTS else ("send",))
        if fault == "wrong_currency" and len(self._dialect.currencies or ()) == 1:
            raise NotSupported(f"{self.name} has only one currency.")
        if times is None:
            times = 1 if options.get("probability") is None else "always"
        usual = ("lookup", "list") if fault == "failing_lookup" else ("send",)
        rule = Rule(fault=fault, kinds=(on,) if on else usual, times=times, **options)
        self._processor.faults.add(rule, self._payment(payment).id if payment else None)

    @locked
    def block_next_send(
        self, *, payment: str | None = None, after_refunding: bool = False, on: str = "send"
    ) -> Gate:
        """Hold the next send before it runs, or hold its reply, until the gate is released."""
        choose("kind of call", on, CALL_KINDS)
        gate = Gate(after_refunding)
        rule = Rule(fault="block", kinds=(on,), gate=gate)
        self._processor.faults.add(rule, self._payment(payment).id if payment else None)
        self._gateway.gates.append(gate)
        return gate

    @locked
    def land_delayed(self) -> int:
        """Finish all that faults put off, and say how many things that was."""
        return self._processor.delayed.run_all()

    @locked
    def clear_faults(self) -> None:
        """End every fault, outage and limit. Delayed work, latency and start status stay."""
        self._gateway.reset_conditions()
        self.low_balance(False)
        self.come_up()

    @locked
    def go_down(self, how: str = "refuse") -> None:
        """One of "refuse", "reset", "503" and "hang". No call has any effect meanwhile."""
        choose("outage", how, OUTAGES)
        self._gateway.outage = how
        if how == "refuse":
            self._gateway.listener.refuse()
        else:
            self._gateway.listener.listen()

    @locked
    def come_up(self) -> None:
        self._gateway.outage = None
        self._gateway.listener.listen()

    @locked
    def prune_keys(self) -> None:
        self._gateway.keys.clear()

    def ignore_keys(self, on: bool = True) -> None:
        self._gateway.ignores_keys = on

    def refuse_credentials(self, on: bool = True) -> None:
        self._gateway.refuses_credentials = on

    def read_only(self, on: bool = True) -> None:
        self._gateway.read_only = on

    def hide_reports(self, on: bool = True) -> None:
        """The key may not read settlement data."""
        self._gateway.hides_reports = on

    def hide_merchant(self, on: bool = True) -> None:
        """The key may not read whose it is."""
        self._gateway.hides_merchant = on

    @locked
    def expire_tokens(self) -> None:
        self._dialect.tokens.clear()

    @locked
    def low_balance(self, on: bool = True) -> None:
        """When it ends, the refunds that waited for funds settle."""
        if self._processor.low_balance and not on:
            for refund in self._books.refunds.values():
                if refund.reason == "insufficient_funds":
                    self._processor.settle_if_pending(refund)
        self._processor.low_balance = on

    @locked
    def start_refunds_as(self, status: Status, *, settle_after: float | None = None) -> None:
        """New refunds start "succeeded" until this is called. `settle_after` is in seconds."""
        choose("status", status, get_args(Status))
        self._processor.start_status, self._processor.settle_after = status, settle_after

    def send_date_header(self, on: bool = True) -> None:
        """It is on from the start only where the simulator runs on real time."""
        self._gateway.sends_date = on

    def set_latency(self, seconds: float) -> None:
        self._gateway.latency = seconds

    @locked
    def set_rate_limit(self, per_second: int | None, *, retry_after: float | None = 1) -> None:
        """Answer 429 past this many calls in any one second of the simulator's clock."""
        self._gateway.rate_limit, self._gateway.retry_after = per_second, retry_after

    # What callers did

    def call_count(self, kind: str | None = None) -> int:
        return len(self.call_times(kind))

    @locked
    def call_times(self, kind: str | None = None) -> list[float]:
        """Unix times of arrival. "rate_limited" gives those that the limit turned away."""
        if kind is not None:
            choose("kind of call", kind, (*CALL_KINDS, "rate_limited"))
        kinds = (kind,) if kind else CALL_KINDS
        return sorted(at for each in kinds for at in self._gateway.call_times[each])

    @locked
    def requests(self, kind: str | None = None) -> list[Received]:
        """The newest 10,000 at most."""
        return [each for each in self._gateway.received if kind in (None, each.kind)]

    @locked
    def withheld_replies(self) -> list[bytes]:
        """The true body of each reply that a fault lost or spoiled; the newest 10,000 at most."""
        return list(self._gateway.withheld)

    # Webhooks

    @locked
    def webhooks(self) -> list[Webhook]:
        """The outbox, oldest first, signed at this moment."""
        return [hook for each in self._processor.outbox if (hook := self._dialect.webhook(each))]

    @locked
    def take_webhooks(self) -> list[Webhook]:
        """The same, and the outbox is then empty."""
        hooks = self.webhooks()
        self._processor.outbox.clear()
        return hooks

    @locked
    def forge_webhook(
        self,
        payment_id: str,
        amount_minor: int,
        *,
        marker: str,
        other: Literal["payment", "merchant", "mode"] | None,
        status: Status = "succeeded",
    ) -> Webhook:
        """A well-signed webhook about a refund that is not in the books."""
        choose("difference", other, ("payment", "merchant", "mode", None))
        processor, dialect, payment = self._processor, self._dialect, self._payment(payment_id)
        if other == "payment":
            payment = processor.new_payment(payment.amount_minor, payment.currency)
        refund = processor.new_refund(payment, amount_minor, marker=marker, status=status)
        change = processor.new_change(payment, refund.created_at, refund)
        hook = dialect.webhook(change, other_merchant=other == "merchant", live=other == "mode")
        if hook is None:
            raise NotSupported(f"{self.name} sends no webhook for a {status} refund.")
        return hook

    def deliver_webhooks_to(self, url: str | None) -> None:
        """Post the outbox to a loopback URL from now on, until each gets a 2xx. None stops it."""
        self._webhook_sender.aim_at(url)

    def _payment(self, payment_id: str) -> Payment:
        if payment_id not in self._books.payments:
            raise ValueError(f"The simulator has no payment {payment_id!r}.")
        return self._books.payments[payment_id]

    def _refund(self, refund_id: str) -> Refund:
        if refund_id not in self._books.refunds:
            raise ValueError(f"The simulator has no refund {refund_id!r}.")
        return self._books.refunds[refund_id]

    def _unfailed(self, refund_id: str) -> Refund:
        if (refund := self._refund(refund_id)).status == "failed":
            raise ValueError(f"The refund {refund_id!r} has failed, and that is final.")
        return refund

    def _paypal(self) -> PayPal:
        if not isinstance(self._dialect, PayPal):
            raise NotSupported(f"{self.name} has no orders and no transaction search.")
        return self._dialect

    def _require(self, feature: str) -> None:
        if not self.supports(feature):
            raise NotSupported(f"{self.name} has no {feature}.")

    def _check_amount(self, amount_minor: int, currency: str) -> None:
        if type(amount_minor) is not int or amount_minor < 1:
            raise ValueError("amount_minor must be a whole number above 0.")
        if currency not in (self._dialect.currencies or (currency,)):
            raise NotSupported(f"{self.name} has no {currency}.")
        self._dialect.units.from_minor(amount_minor, currency)


def _instant(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime.combine(day, time(), UTC)


def choose(what: str, given: object, allowed: Collection[object]) -> None:
    if given not in allowed:
        raise ValueError(f"Unknown {what} {given!r}. Choose from {', '.join(map(str, allowed))}.")
