"""A Stripe stand-in that we did not write. It ignores idempotency keys: each send is a refund.

Use it with `from tests.support.localstripe import localstripe  # noqa: F401`.
"""

import subprocess
import sys
from pathlib import Path

import httpx
import pytest

KEY = "sk_test_1"


class LocalStripe:
    def __init__(self, client):
        self._client = client

    def account_config(self):
        url = str(self._client.base_url).rstrip("/")
        return {"provider": "stripe", "api_key": KEY, "base_url": url}

    def add_payment(self, amount_minor, currency="USD"):
        card = {"number": "4242424242424242", "exp_month": 12, "exp_year": 2099, "cvc": "123"}
        fields = {f"card[{name}]": value for name, value in card.items()}
        method = self._call("POST", "payment_methods", data={"type": "card", **fields})
        payment = {"amount": amount_minor, "currency": currency.lower(), "confirm": "true"}
        return self._call(
            "POST", "payment_intents", data={**payment, "payment_method": method["id"]}
        )["id"]

    def other_id(self, payment_id):
        return self._call("GET", f"payment_intents/{payment_id}")["latest_charge"]["id"]

    def add_outside_refund(self, payment_id, amount_minor):
        data = {"payment_intent": payment_id, "amount": amount_minor}
        return self._call("POST", "refunds", data=data)

    def refunds_for(self, payment_id):
        """As Stripe's JSON."""
        query = {"payment_intent": payment_id, "limit": 1000}
        return self._call("GET", "refunds", params=query)["data"]

    def _call(self, method, path, **arguments):
        return self._client.request(method, f"/v1/{path}", **arguments).raise_for_status().json()


@pytest.fixture(scope="session")
def localstripe():
    # -P keeps this folder off the path, where this module would shadow the package.
    command = [sys.executable, "-P", Path(__file__).with_name("localstripe_launcher.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}"
            with httpx.Client(base_url=url, auth=(KEY, ""), trust_env=False, timeout=30) as client:
                yield LocalStripe(client)
        finally:
            process.terminate()
