"""The desk's side of AcmePay."""

import hmac
import json
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Literal
from urllib.parse import quote

from acmepay.reports import AcmeSettlement
from refunds.config.account import AccountSettings
from refunds.config.fields import Secret
from refunds.domain.evidence import ObservedPayment, ObservedRefund, Outcome, Reply, Status
from refunds.domain.merchants import Merchant
from refunds.domain.money import Money
from refunds.providers import signatures
from refunds.providers.base import Adapter, Capabilities, Options, RefundRequest, lookup
from refunds.providers.checks import require_options, require_payment_id
from refunds.providers.events import ProviderEvent, WebhookCheck
from refunds.providers.http import Answer
from refunds.providers.wire import Id, Text, Units, Unreadable, Wire, Word

UNITS = Units("AcmePay")


class Refund(Wire):
    id: Id
    payment: Id
    reference: Text
    amount: int
    currency: Word
    status: Literal["pending", "succeeded", "failed"]

    def observed(self) -> ObservedRefund:
        return ObservedRefund(
            id=self.id,
            payment_id=self.payment,
            marker=self.reference,
            money=UNITS.read(self.amount, self.currency),
            status=Status(self.status),
            provider_status=self.status,
        )


class Payment(Wire):
    id: Id
    amount: int
    currency: Word
    refunds: list[Refund]


class Error(Wire):
    error: Word


class Identified(Wire):
    id: Id


class Event(Identified):
    payment: Id


class AcmeSettings(AccountSettings):
    api_key: Secret


class AcmeAdapter(Adapter):
    settings: AcmeSettings
    settings_class = AcmeSettings
    report_formats = (AcmeSettlement,)
    request_id_header = "request-id"
    capabilities = Capabilities(
        label="AcmePay",
        has_lookup=True,
        replay_window_seconds=47 * 3600,
        documents_key_retention=True,
    )

    @classmethod
    def validate(cls, *, payment_id: str, money: Money, options: Options) -> None:
        require_payment_id(payment_id, re.compile(r"[\w-]{1,64}", re.ASCII), "an AcmePay id")
        require_options(options, {}, "AcmePay")

    def build_request(
        self, *, key: str, payment_id: str, money: Money, options: Options
    ) -> RefundRequest:
        body = {"amount": UNITS.write(money), "currency": money.currency, "reference": key}
        return RefundRequest(
            url=f"{self.settings.base_url}/payments/{payment_id}/refunds",
            headers={"Content-Type": "application/json", "Idempotency-Key": key},
            body=json.dumps(body),
        )

    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        headers, body = request.headers | self._credentials(), request.body.encode()
        return self.http.call("POST", request.url, headers, body, seconds_left=seconds_left)

    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        if answer.status == 201:
            return self._refund_reply(Refund.read(answer.json()).observed(), answer)
        error = Error.read_if_valid(answer.content)
        if answer.status in (401, 403, 429):
            outcome = Outcome.NOT_SENT
        elif error and answer.status in (400, 404, 422):
            outcome = Outcome.REFUSED
        else:
            outcome = Outcome.UNKNOWN
        return self._error_reply(outcome, answer, code=error.error if error else "")

    @lookup
    def read_payment(
        self,
        payment_id: str,
        *,
        options: Options,
        known_refund_ids: Collection[str] = (),
        until_key: str = "",
    ) -> ObservedPayment:
        payment = Payment.read(self._get(f"payments/{quote(payment_id, safe='')}").json())
        if payment.id != payment_id:
            raise Unreadable("it is about another payment")
        return ObservedPayment(
            id=payment.id,
            captured=UNITS.read(payment.amount, payment.currency),
            refunds=tuple(refund.observed() for refund in payment.refunds),
        )

    def _probe(self) -> None:
        self._get("merchant")

    @lookup
    def identify(self, *, now: datetime) -> Merchant:
        return Merchant(Identified.read(self._get("merchant").json()).id)

    def verify_webhook(
        self, body: bytes, headers: Mapping[str, str], *, now: datetime
    ) -> WebhookCheck:
        keys = [secret.get_secret_value().encode() for secret in self.settings.webhook_secret]
        expected = (hmac.digest(key, body, "sha256").hex() for key in keys)
        given = signatures.lower_names(headers).get("acme-signature", "")
        if not signatures.any_match(expected, [given]):
            return signatures.BAD_SIGNATURE
        event = Event.read_if_valid(body)
        return signatures.genuine(event.id if event else None, body)

    def read_webhook(self, body: bytes) -> tuple[ProviderEvent, ...]:
        event = Event.read_if_valid(body)
        return (ProviderEvent(kind="payment.changed", payment_id=event.payment),) if event else ()

    def _credentials(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.settings.api_key.get_secret_value()}"}

    def _get(self, path: str) -> Answer:
        answer = self.http.call("GET", f"{self.settings.base_url}/{path}", self._credentials())
        if answer.status == 200:
            return answer
        code = error.error if (error := Error.read_if_valid(answer.content)) else ""
        raise self.read_failed(answer, code, no_such_payment=code == "no_such_payment")
