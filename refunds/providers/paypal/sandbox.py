"""PayPal's sandbox, for `refund-desk rehearse`. A payment there needs a buyer's approval."""

from refunds.providers.sandbox import Sandbox

TEST_URLS = ("https://api-m.sandbox.paypal.com", "https://api.sandbox.paypal.com")


class PayPalSandbox(Sandbox):
    missing_payment = "00000000000000000"

    def why_not_test(self, payment_id: str | None) -> str | None:
        if self.adapter.settings.base_url in TEST_URLS or self.is_simulator():
            return None
        return f"Its base_url is not {TEST_URLS[0]}."


SANDBOX = PayPalSandbox
