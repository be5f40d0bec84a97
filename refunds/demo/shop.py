"""A shop's last two weeks, played through the desk's own services on a clock that is put back."""

import io
import itertools
import random
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from reconciliation import processing
from reconciliation.sweep import sync
from refunds.demo import faults
from refunds.demo.stage import Stage
from refunds.domain.cases import CaseKind
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.models import Case, Refund
from refunds.services import accounts, approving, cases, requesting
from refunds.services.batches.importing import import_file
from refunds.worker.inline import work_until_idle

WATCHED = "stripe-legacy"
LAST_MONTH = "stripe-eu"
FETCHED = "stripe-intl"
RECHECK_SECONDS = 600
_PATIENT = {
    "recheck_seconds": [RECHECK_SECONDS],
    "sweep_seconds": 3600,
    "quiet_period_seconds": 60,
    "requests_per_second": 500,
    "fetch_reports": False,  # It would settle what is left for people to find.
}
ACCOUNTS: dict[str, dict[str, Any]] = {
    "stripe-us": {"provider": "stripe", **_PATIENT},
    LAST_MONTH: {"provider": "stripe", **_PATIENT},
    FETCHED: {"provider": "stripe", **_PATIENT, "fetch_reports": True},
    "fragment": {"provider": "fragment", **_PATIENT},
    "adyen": {"provider": "adyen", **_PATIENT},
    "paypal": {"provider": "paypal", **_PATIENT},
    "stripe-short-keys": {"provider": "stripe", **_PATIENT, "replay_window_seconds": 1},
    WATCHED: {"provider": "stripe", **_PATIENT, "mode": "watch"},
}
TIERS = """
[[approval.tiers]]
currency = "USD"
up_to = "5000.00"
approvers = 1
[[approval.tiers]]
currency = "USD"
approvers = 2
[[approval.tiers]]
currency = "EUR"
approvers = 1
"""

_FIRST_NAMES = "Amara Ben Chloé Dev Elif Felix Grace Hiro Inés Jonas Kemi Luca Maya Noor".split()  # noqa: SIM905
_LAST_NAMES = "Adler Brooks Costa Dubois Evans Fischer Gupta Haddad Ito Jensen Kowal".split()  # noqa: SIM905
_REASONS = {  # With their codes.
    "Item returned": "return",
    "Arrived damaged": "goodwill",
    "Wrong size": "return",
    "Order cancelled": "cancellation",
    "Never arrived": "other",
}


class Shop:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.cast, self.clock = stage, stage.cast, stage.clock
        self.stripe = stage.providers["stripe-us"]
        self._dice = random.Random(0)
        self._orders = itertools.count(20_418, 7)

    def play(self) -> None:
        self._ordinary_days()
        self._unsettled_balances()
        self._older_trouble()
        self._watched_account()
        self.clock.go_back(hours=1)
        self._awaiting_approval()
        self._batch()
        self.clock.go_back(minutes=1)
        self.work()  # The last sweep before the desk opens: it would find a lost reply.
        self._fresh_trouble()

    def customer(self) -> str:
        return f"{self._dice.choice(_FIRST_NAMES)} {self._dice.choice(_LAST_NAMES)}"

    def request(self, account: str, minor: int, *, reason: str = "") -> Refund:
        currency = "EUR" if account == "adyen" else "USD"
        customer, order = self.customer(), str(next(self._orders))
        paid = minor + self._dice.choice((0, 24_50, 89_00, 150_00))
        intent = make_intent(
            reference=f"order-{order}-return-1",
            account=account,
            payment=self.stage.providers[account].add_payment(paid, currency, customer=customer),
            money=Money(minor, currency),
            reason=(reason := reason or self._dice.choice(list(_REASONS))),
            reason_code=_REASONS.get(reason, "cancellation"),
            customer=customer,
            order=order,
        )
        return requesting.request_refund(intent=intent, actor=self.cast.shop).refund

    def send(self, account: str, minor: int, *provoked: str) -> Refund:
        refund = self.request(account, minor)
        for fault in provoked:
            self.stage.providers[account].inject(fault, payment=refund.payment_reference)
        self.approve(refund)
        return refund

    def approve(self, refund: Refund) -> None:
        approving.approve_refund(refund_id=refund.pk, actor=self.cast.approver)
        work_until_idle()

    def work(self) -> None:
        faults.relay_webhooks(self.stage)
        for account in ACCOUNTS:
            processing.drain(account, time_box=timedelta(seconds=20))
        work_until_idle()

    def _ordinary_days(self) -> None:
        names = ("stripe-us", "fragment", "stripe-us", "adyen", "paypal")
        for days, account in zip(range(14, 4, -1), itertools.cycle(names)):
            self.clock.go_back(days=days, minutes=self._dice.randrange(600))
            self.send(account, self._dice.randrange(12, 240) * 100 - self._dice.choice((0, 1, 50)))
            faults.relay_webhooks(self.stage)
            processing.drain(account, time_box=timedelta(seconds=20))

    def _unsettled_balances(self) -> None:
        """One customer is paid $79 of $80, and another is paid twice."""
        self.clock.go_back(days=4, hours=20)
        short = self.send("stripe-us", 80_00, "wrong_amount")
        self._close(short, CaseKind.MISMATCH, "Stripe confirms that it paid $79.00.")
        self.clock.go_back(days=4, hours=8)
        twice = self.send("stripe-us", 35_00)
        self.stripe.add_outside_refund(twice.payment_reference, 35_00, marker=twice.key)
        self.work()
        self._close(twice, CaseKind.DUPLICATE, "Stripe can stop neither refund.")
        accounts.resume_account(name="stripe-us", actor=self.cast.operator)

    def _close(self, refund: Refund, kind: CaseKind, note: str) -> None:
        case = Case.objects.get(refund=refund, kind=kind)
        cases.close_case(case_id=case.pk, actor=self.cast.operator, note=note)
        cases.close_case(case_id=case.pk, actor=self.cast.second_operator)

    def _older_trouble(self) -> None:
        self.clock.go_back(days=4)
        self.send("stripe-us", 64_00, "lost_reply")  # The desk recovers this one by itself.
        returned = self.send("stripe-us", 189_90)
        self.clock.go_back(days=2, hours=3)
        self.send("stripe-us", 420_00, "cached_500")  # Its key has expired since.
        self.clock.go_back(hours=20)
        [provider_refund] = self.stripe.refunds_for(returned.payment_reference)
        self.stripe.fail(provider_refund.id, reason="expired_or_canceled_card")
        self.work()
        case, operator = Case.objects.get(refund=returned), self.cast.operator
        cases.assign_case(case_id=case.pk, actor=operator, owner=operator)
        cases.add_note(case_id=case.pk, actor=operator, text="Asked the customer for a new card.")

        self.clock.go_back(hours=5)
        held = self.request("stripe-us", 129_00, reason="Never arrived")
        work_until_idle()
        self.stripe.dispute(held.payment_reference)
        self.approve(held)

    def _watched_account(self) -> None:
        """Its refunds were made by other software, with one of each kind that `sync` finds."""
        provider, now = self.stage.providers[WATCHED], self.clock.now()

        def refund(days_ago: int, minor: int, payment: str = "", **details: Any) -> Any:
            at = now - timedelta(days=days_ago)
            payment = payment or provider.add_payment(
                minor * 3, customer=self.customer(), created_at=at - timedelta(days=6)
            )
            return provider.add_outside_refund(payment, minor, created_at=at, **details)

        for days_ago in range(80, 0, -5):
            refund(days_ago, self._dice.randrange(15, 200) * 100)
        refund(23, 249_00, refund(23, 249_00).payment_id)
        provider.fail(refund(19, 75_50).id, at=now - timedelta(days=15))
        refund(12, 310_00, status="pending")
        provider.dispute(refund(9, 58_00).payment_id, at=now - timedelta(days=4))
        provider.take_webhooks()
        for _ in sync.sync(name=WATCHED):
            pass

    def _awaiting_approval(self) -> None:
        self.request("adyen", 85_00)
        self.request("stripe-us", 6_400_00, reason="Trade order cancelled")
        payment = self.stripe.add_payment(180_00, customer=(customer := self.customer()))
        order = str(next(self._orders))
        for reference, actor in (
            (f"order-{order}-return-1", self.cast.shop),
            ("support-ticket-8841", self.cast.requester),
        ):
            intent = make_intent(
                reference=reference,
                account="stripe-us",
                payment=payment,
                money=Money(59_00, "USD"),
                reason="Arrived damaged",
                customer=customer,
                order=order,
            )
            refund = requesting.request_refund(intent=intent, actor=actor).refund
            if actor.is_service:
                self.approve(refund)

    def _batch(self) -> None:
        file = io.BytesIO("\n".join(self._batch_lines()).encode())
        import_file(file=file, name="pottery-class-cancelled.csv", actor=self.cast.requester)

    def _batch_lines(self) -> Iterator[str]:
        yield "reference,account,payment,amount,currency,customer,reason"
        for number in range(1, 19):
            customer, price = self.customer(), self._dice.choice((45, 45, 90))
            payment = self.stripe.add_payment(price * 200, customer=customer)
            yield f"booking-{number},stripe-us,{payment},{price},USD,{customer},Class cancelled"

    def _fresh_trouble(self) -> None:
        self.send("stripe-us", 42_50, "lost_request")
        self.send("stripe-us", 249_00, "lost_reply")
        self.stage.providers["fragment"].start_refunds_as("pending", settle_after=RECHECK_SECONDS)
        self.send("fragment", 100_00, "lost_reply")
        self.stage.providers[WATCHED].settle_pending()  # Unheard, so that Look up has news.
        for provider in self.stage.providers.values():
            provider.take_webhooks()
