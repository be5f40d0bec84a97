"""Adyen's test platform, for `refund-desk rehearse`."""

import uuid
from typing import Literal

import orjson

from refunds.domain.money import Money
from refunds.providers.adyen.adapter import API_VERSION, AdyenAdapter
from refunds.providers.adyen.objects import UNITS, Error
from refunds.providers.sandbox import Sandbox
from refunds.providers.wire import Id, Wire

TEST_URL = "https://checkout-test.adyen.com"
_TEST_CARD = {
    "type": "scheme",
    "encryptedCardNumber": "test_4111111111111111",
    "encryptedExpiryMonth": "test_03",
    "encryptedExpiryYear": "test_2030",
    "encryptedSecurityCode": "test_737",
}


class _Authorised(Wire):
    resultCode: Literal["Authorised"]
    pspReference: Id


class AdyenSandbox(Sandbox):
    adapter: AdyenAdapter
    currency = "EUR"

    def why_not_test(self, payment_id: str | None) -> str | None:
        if self.adapter.settings.is_live:
            return "It is a live account."
        if self.adapter.settings.base_url == TEST_URL or self.is_simulator():
            return None
        return f"Its base_url is not {TEST_URL}."

    def make_payment(self, money: Money) -> str:
        settings = self.adapter.settings
        body = {
            "merchantAccount": settings.merchant_account,
            "reference": f"rehearsal-{uuid.uuid4().hex[:12]}",
            "amount": {"currency": money.currency, "value": UNITS.write(money)},
            "paymentMethod": _TEST_CARD,
            "returnUrl": "https://example.com/",
        }
        key = settings.api_key.get_secret_value()
        headers = {"Content-Type": "application/json", "X-API-Key": key}
        url = f"{settings.base_url}/{API_VERSION}/payments"
        answer = self.adapter.http.call("POST", url, headers, orjson.dumps(body))
        if answer.status != 200:
            error = Error.read_if_valid(answer.content) or Error()
            raise self.adapter.read_failed(answer, error.errorCode or "", error.message or "")
        return _Authorised.read(answer.json()).pspReference


SANDBOX = AdyenSandbox
