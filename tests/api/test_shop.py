"""The example shop against a real `serve`: waitress, the worker and its jobs."""

import re
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx

from refunds.simulator import Simulator
from tests.api.support import SECRET
from tests.project.installation import PATIENCE_SECONDS, Installation, address_of, eventually

SHOP = Path(__file__).parents[2] / "examples" / "shop" / "shop.py"


def proxy_that_loses_the_first_reply(desk_url, statuses):
    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = httpx.post(
                desk_url + self.path, content=body, headers=dict(self.headers), timeout=60
            )
            statuses.append(reply.status_code)
            if len(statuses) > 1:
                self.send_response_only(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)

    proxy = HTTPServer(("127.0.0.1", 0), Proxy)
    threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
    return proxy


def test_the_shop_gets_one_refund_and_hears_of_it_beside_a_dead_subscriber(
    api, database_url, tmp_path, receiver, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    desk = Installation(tmp_path / "home", DATABASE_URL=database_url, SHOP_WEBHOOK_SECRET=SECRET)
    receiver.status, statuses = "drip", []

    def shop(url, *arguments):
        env = {**desk.env, "DESK_URL": url, "DESK_TOKEN": api.token("shop")}
        return subprocess.run([sys.executable, SHOP, *arguments], env=env, capture_output=True)

    with ExitStack() as stack:
        stripe = stack.enter_context(Simulator()).provider("stripe")
        stack.enter_context(closing(desk))
        listener = desk.start_python(SHOP, "listen", "--port=0")
        hook = re.search(r"http://\S+", listener.stdout.readline())[0]
        subscribers = (
            f'[[subscribers]]\nname = "dead"\nurl = "{receiver.url}"\nsecret = "{SECRET}"\n'
            "timeout_seconds = 60\n"
            f'[[subscribers]]\nname = "shop"\nurl = "{hook}"\nsecret = "env:SHOP_WEBHOOK_SECRET"\n'
        )
        desk.configure_stripe(stripe, subscribers, recheck_seconds=[0.2])
        url = address_of(desk.serve())
        proxy = stack.enter_context(proxy_that_loses_the_first_reply(url, statuses))
        stack.callback(proxy.shutdown)
        payment = stripe.add_payment(250_00, "USD")
        stripe.inject("lost_reply")
        request = ["refund", "--order=1042", "--number=1", "--account=stripe", "--currency=USD"]
        request += [f"--payment={payment}", "--amount=100.00"]

        asked = shop(f"http://127.0.0.1:{proxy.server_port}", *request)
        assert asked.stdout == b"order-1042-return-1: being processed\n", asked.stderr
        assert statuses == [201, 200]

        eventually(lambda: receiver.received)
        (refund_id,) = api.ids("refunds/")
        approved = httpx.post(
            f"{url}/api/v1/refunds/{refund_id}/approve/",
            headers={**api.headers("approver"), "Content-Type": "application/json"},
            content=iter([b'{"note": "Sent ', b'in chunks"}']),
            timeout=PATIENCE_SECONDS,
        )
        assert approved.json()["approvals"][0]["note"] == "Sent in chunks"
        eventually(lambda: len(api.ids("deliveries/", subscriber="shop", status="delivered")) == 5)

        heard = [listener.stdout.readline() for _ in range(5)]
        assert heard[3] == "Verified refund.unknown. order-1042-return-1: being processed\n"
        assert heard[4] == "Verified refund.succeeded. order-1042-return-1: refunded\n"
        assert len(receiver.received) == 1  # It still hangs on the first.
        assert len(stripe.refunds_for(payment)) == 1

        headers, old_news = receiver.received[0]
        assert httpx.post(hook, content=old_news, headers=headers).status_code == 204
        assert listener.stdout.readline().endswith(": refunded\n")
        altered = old_news.replace(b"100.00", b"999.00")
        assert httpx.post(hook, content=altered, headers=headers).status_code == 401
        assert b"reference_taken" in shop(url, *request[:-1], "--amount=5.00").stderr
        assert shop(url, "catch-up").stdout == b"order-1042-return-1: refunded\n"
