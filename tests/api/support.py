"""A client with a token for each of the cast, and a subscriber to send webhooks to."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.test import Client

from refunds import configuration
from refunds.api.webhook_sender import deliver
from refunds.models import Delivery
from refunds.outbound import deliveries
from refunds.users.tokens import issue_token

SECRET = "whsec_" + base64.b64encode(b"the shop's secret, of 32 bytes..").decode()


class Api:
    """`api.post("approver", "refunds/ID/approve/", note="...")`, as a member of the cast."""

    def __init__(self, cast):
        self.cast, self.client, self._tokens = cast, Client(), {}

    def token(self, who):
        if who not in self._tokens:
            self._tokens[who] = issue_token(user=getattr(self.cast, who))
        return self._tokens[who]

    def headers(self, who):
        return {"Authorization": f"Bearer {self.token(who)}"} if who else {}

    def send(self, who, method, path, body=b"", content_type="application/json"):
        headers = self.headers(who)
        return self.client.generic(method, _url(path), body, content_type, headers=headers)

    def get(self, path, who="auditor", **query):
        return self.client.get(_url(path), query, headers=self.headers(who))

    def post(self, who, path, **body):
        return self.send(who, "POST", path, json.dumps(body) if body else b"")

    def results(self, path, **query):
        reply = self.get(path, **query)
        assert reply.status_code == 200, reply.content
        return reply.json()["results"]

    def ids(self, path, **query):
        return [each["id"] for each in self.results(path, **query)]


def _url(path):
    return path if path.startswith(("/", "http")) else f"/api/v1/{path}"


def refusal(reply):
    """Its status, code and field, once its shape is checked."""
    assert reply["Content-Type"] == "application/json"
    ((name, error),) = reply.json().items()
    assert (name, list(error)) == ("error", ["code", "message", "field"])
    assert error["message"].endswith("."), error
    return reply.status_code, error["code"], error["field"]


class Receiver(ThreadingHTTPServer):
    """Answers with `status`. "drip" never finishes its answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.received, self.is_closed = 204, [], False
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/private-path"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.is_closed = True
        self.shutdown()
        self.server_close()

    def events(self):
        return [json.loads(body) for _, body in self.received]

    def types(self):
        return [event["type"] for event in self.events()]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append((dict(self.headers), body))
        if self.server.status == "drip":
            return self.drip()
        self.send_response_only(self.server.status)
        self.send_header("Location", self.server.url)
        return self.end_headers()

    do_GET = do_POST

    def drip(self):
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not self.server.is_closed:
                self.wfile.write(b".")
                time.sleep(0.05)
        except OSError:
            pass


def subscribe(desk, *sections):
    desk.configure(subscribers=[{"secret": SECRET, **section} for section in sections])
    deliveries.register_configured_subscribers()


def run_deliveries(desk, **after):
    desk.clock.advance(**after)
    for subscriber in configuration.current().subscribers:
        deliver(subscriber)


def waiting_delivery(desk):
    """Of the subscriber "shop", to which nothing is sent."""
    subscribe(desk, {"name": "shop", "url": "https://shop.example/hooks"})
    desk.request()
    deliveries.open_deliveries("shop")
    return Delivery.objects.latest("pk")
