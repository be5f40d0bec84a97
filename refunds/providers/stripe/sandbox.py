"""A Stripe sandbox, for `refund-desk rehearse`."""

from urllib.parse import urlencode

from refunds.domain.money import Money
from refunds.providers.sandbox import Sandbox
from refunds.providers.stripe.adapter import API_VERSION, StripeAdapter
from refunds.providers.stripe.objects import UNITS, Error, Item


class StripeSandbox(Sandbox):
    adapter: StripeAdapter
    missing_payment = "pi_000000000000000000000000"
    refuses_changed_request = True

    def why_not_test(self, payment_id: str | None) -> str | None:
        if self.adapter.settings.api_key.get_secret_value().startswith(("sk_test_", "rk_test_")):
            return None
        return "Its api_key does not begin with sk_test_ or rk_test_."

    def make_payment(self, money: Money) -> str:
        settings = self.adapter.settings
        form = {
            "amount": UNITS.write(money),
            "currency": money.currency.lower(),
            "payment_method": "pm_card_visa",
            "confirm": "true",
            "automatic_payment_methods[enabled]": "true",
            "automatic_payment_methods[allow_redirects]": "never",
        }
        headers = {
            "Authorization": f"Bearer {settings.api_key.get_secret_value()}",
            "Content-Type": "application/x-www-form-urlencoded",
            "Stripe-Version": API_VERSION,
        }
        url = f"{settings.base_url}/v1/payment_intents"
        answer = self.adapter.http.call("POST", url, headers, urlencode(form).encode())
        if answer.status != 200:
            error = Error.read_if_valid(answer.content)
            raise self.adapter.read_failed(answer, message=error.sentence if error else "")
        return Item.read(answer.json()).id


SANDBOX = StripeSandbox
