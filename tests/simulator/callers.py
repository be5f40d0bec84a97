"""Plain HTTP callers, written apart from the adapters so that the simulator is tested alone."""

import httpx

REFUND = """mutation($key: SafeString!, $target: PaymentMatchInput!, $amount: Int96!) {
  refundPayment(ik: $key, payment: $target, refund: {amount: $amount}) { __typename
    ... on RefundPaymentResult { isIkReplay refund { id status } }
    ... on Error { code retryable } } }"""
LOOKUP = "query($target: PaymentMatchInput!) { payment(payment: $target) { refunds {nodes {id}} } }"


class Caller:
    def __init__(self, provider):
        self.provider = provider
        self.config = provider.account_config()
        self.http = httpx.Client(
            base_url=self.config["base_url"].removesuffix("/graphql"),
            trust_env=False,
            verify=False,  # Plain HTTP: loading certificates would take longer than the test.
        )
        self.sign_in()

    def fetch_token(self, path):
        client = self.config["client_id"], self.config["client_secret"]
        reply = self.http.post(path, auth=client, data={"grant_type": "client_credentials"})
        self.http.headers["Authorization"] = f"Bearer {reply.json()['access_token']}"


class Stripe(Caller):
    def sign_in(self):
        self.http.headers["Authorization"] = f"Bearer {self.config['api_key']}"

    def send(self, payment, key="k1", amount=2500, **extra):
        data = {"payment_intent": payment, "amount": amount, "metadata[refund_desk_key]": key}
        return self.http.post("/v1/refunds", data=data | extra, headers={"Idempotency-Key": key})

    def refund_id(self, reply):
        return reply.json().get("id")

    def code(self, reply):
        return reply.json().get("error", {}).get("code")

    def listed(self, payment):
        reply = self.http.get("/v1/refunds", params={"payment_intent": payment})
        return [each["id"] for each in reply.raise_for_status().json()["data"]]


class Fragment(Caller):
    def sign_in(self):
        self.fetch_token("/oauth2/token")

    def ask(self, query, **variables):
        return self.http.post("/graphql", json={"query": query, "variables": variables})

    def send(self, payment, key="k1", amount=2500):
        target = {"ik": payment, "ledger": {"ik": "main"}}
        return self.ask(REFUND, key=key, target=target, amount=str(amount))

    def result(self, reply):
        return reply.json().get("data", {}).get("refundPayment", {})

    def refund_id(self, reply):
        return self.result(reply).get("refund", {}).get("id")

    def code(self, reply):
        return self.result(reply).get("code")

    def listed(self, payment):
        reply = self.ask(LOOKUP, target={"ik": payment, "ledger": {"ik": "main"}})
        nodes = reply.raise_for_status().json()["data"]["payment"]["refunds"]["nodes"]
        return [each["id"] for each in nodes]


class Adyen(Caller):
    def sign_in(self):
        self.http.headers["X-API-Key"] = self.config["api_key"]

    def send(self, payment, key="k1", amount=2500, currency="USD"):
        body = {
            "merchantAccount": self.config["merchant_account"],
            "amount": {"currency": currency, "value": amount},
            "reference": key,
        }
        path = f"/v72/payments/{payment}/refunds"
        return self.http.post(path, json=body, headers={"Idempotency-Key": key})

    def refund_id(self, reply):
        return reply.json()["pspReference"] if reply.is_success else None

    def code(self, reply):
        return reply.json().get("errorCode")


class PayPal(Caller):
    def sign_in(self):
        self.fetch_token("/v1/oauth2/token")

    def send(self, payment, key="k1", amount=2500, currency="USD", prefer="representation"):
        value = amount if isinstance(amount, str) else f"{amount // 100}.{amount % 100:02}"
        return self.http.post(
            f"/v2/payments/captures/{payment}/refund",
            json={"amount": {"value": value, "currency_code": currency}, "custom_id": key},
            headers={"PayPal-Request-Id": key, "Prefer": f"return={prefer}"},
        )

    def refund_id(self, reply):
        return reply.json().get("id")

    def code(self, reply):
        return reply.json().get("details", [{}])[0].get("issue")

    def listed(self, payment):
        reply = self.http.get(f"/v2/checkout/orders/{self.provider.other_id(payment)}")
        payments = reply.raise_for_status().json()["purchase_units"][0]["payments"]
        return [each["id"] for each in payments.get("refunds", [])]


CALLERS = {"stripe": Stripe, "fragment": Fragment, "adyen": Adyen, "paypal": PayPal}
