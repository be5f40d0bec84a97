"""A server that says exactly what a test tells it to, and short ways to drive an adapter."""

import contextlib
import json
import threading
from collections import deque
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from refunds.domain.evidence import FailedLookup
from refunds.domain.identity import derive_key
from refunds.domain.money import Money

KEY = derive_key(payment_id="payment", reference="order-1", generation=1)
OTHER_KEY = derive_key(payment_id="payment", reference="order-2", generation=1)
MONEY = Money(2500, "USD")
TOKEN = "token-0123456789"
SECRET = "sk_test_0123456789"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
PAYMENTS = {"stripe": "pi_1", "fragment": "order-17", "adyen": "PAYM1", "paypal": "CAP1"}


def config_for(name, url):
    client = {"client_id": "client-0123", "client_secret": SECRET}
    own = {
        "stripe": {"api_key": SECRET},
        "fragment": {**client, "auth_url": f"{url}/oauth2/token", "scope": "all", "ledger": "main"},
        "adyen": {"api_key": SECRET, "merchant_account": "TestMerchant"},
        "paypal": client,
    }
    return {"provider": name, "base_url": url, **own[name]}


def made_reply(name):
    """The status and body with which each provider says that it made MONEY under KEY."""
    refund = {"id": "R1", "ik": KEY, "amount": "2500", "status": "settled"}
    result = {"isIkReplay": False, "refund": refund, "payment": {"ik": "order-17"}}
    return {
        "stripe": (200, stripe_refund()),
        "fragment": (
            200,
            {"data": {"refundPayment": {"__typename": "RefundPaymentResult", **result}}},
        ),
        "adyen": (
            201,
            {
                "merchantAccount": "TestMerchant",
                "paymentPspReference": "PAYM1",
                "pspReference": "R1",
                "reference": KEY,
                "status": "received",
                "amount": {"currency": "USD", "value": 2500},
            },
        ),
        "paypal": (201, paypal_refund()),
    }[name]


def stripe_refund(**changes):
    return {
        "id": "re_1",
        "object": "refund",
        "payment_intent": "pi_1",
        "charge": "ch_1",
        "amount": 2500,
        "currency": "usd",
        "status": "succeeded",
        "created": 1700000000,
        "metadata": {"refund_desk_key": KEY},
        **changes,
    }


def paypal_refund(capture="CAP1", **changes):
    up = [{"rel": "up", "href": f"https://api.paypal.com/v2/payments/captures/{capture}"}]
    return {
        "id": "R1",
        "status": "COMPLETED",
        "custom_id": KEY,
        "amount": {"value": "25.00", "currency_code": "USD"},
        "links": up if capture else [],
        **changes,
    }


def request_for(adapter, payment=None, *, key=KEY, money=MONEY, **options):
    payment = payment or PAYMENTS[adapter.settings.provider]
    adapter.validate(payment_id=payment, money=money, options=options)
    return adapter.build_request(key=key, payment_id=payment, money=money, options=options)


def send(adapter, payment=None, **arguments):
    return adapter.send(request_for(adapter, payment, **arguments), seconds_left=lambda: 30)


def read(adapter, payment=None, *, options=None, **arguments):
    payment = payment or PAYMENTS[adapter.settings.provider]
    return adapter.read_payment(payment, options=options or {}, **arguments)


def changes(adapter, since, *, cursor=None, options=None, now=None):
    now = now or datetime.now(UTC)
    return adapter.list_changes(since=since, cursor=cursor, options=options or {}, now=now)


def walk(adapter, since, **arguments):
    """Every page, with each cursor passed through JSON as a stored one would be."""
    pages, cursor = [], None
    while not pages or cursor is not None:
        page = changes(adapter, since, cursor=cursor, **arguments)
        assert not isinstance(page, FailedLookup), page
        pages.append(page)
        cursor = json.loads(json.dumps(page.cursor))
    return pages


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script, self.token_script = deque(), deque()
        self.received, self.token_requests = [], 0
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()

    def reply(self, status, body=b"", headers=None):
        self.script.append(lambda handler: handler.answer(status, body, headers))

    def __exit__(self, *exception):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):  # The client hangs up on purpose in many tests.
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/oauth2/token"):
            self.server.token_requests += 1
            if self.server.token_script:
                return self.server.token_script.popleft()(self)
            return self.answer(200, {"access_token": TOKEN, "expires_in": 3600})
        self.server.received.append(
            SimpleNamespace(
                path=self.path, headers=self.headers, body=body, peer=self.client_address
            )
        )
        return self.server.script.popleft()(self)

    do_GET = do_CONNECT = do_POST

    def answer(self, status, body=b"", headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
