"""A shop that refunds through Refund Desk. See docs/integration.md.

It reads DESK_URL, DESK_TOKEN and, to listen, SHOP_WEBHOOK_SECRET. Its records are in shop.db.
"""

import argparse
import json
import os
import sqlite3
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import httpx
from standardwebhooks import Webhook, WebhookVerificationError

RETRY_SECONDS = (0, 0.5, 1, 2, 5, 10)
MAX_WEBHOOK_BYTES = 1024 * 1024
# Every other state reads "being processed": in doubt, promise nothing and pay nothing.
FOR_THE_CUSTOMER = {
    "pending": "on its way",
    "succeeded": "refunded",
    "failed": "delayed; we will be in touch",
    "rejected": "declined",
    "cancelled": "withdrawn",
}

db = sqlite3.connect("shop.db", isolation_level=None)
db.executescript(
    """
    CREATE TABLE IF NOT EXISTS returns (reference TEXT PRIMARY KEY COLLATE NOCASE, request TEXT);
    CREATE TABLE IF NOT EXISTS refunds (
        id TEXT PRIMARY KEY, reference TEXT COLLATE NOCASE, generation INT, state TEXT, event INT
    );
    CREATE TABLE IF NOT EXISTS feed (only INT PRIMARY KEY, cursor TEXT);
    INSERT OR IGNORE INTO feed VALUES (1, '0');
    """
)


class Refused(SystemExit):
    """The request itself is wrong: the desk stored nothing, and would refuse it again."""


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"Set {name} first.")


def call(method: str, path: str, **details: Any) -> Any:
    """Repeats until the desk answers. The reference makes that safe."""
    url = f"{setting('DESK_URL').rstrip('/')}/api/v1/{path}"
    headers = {"Authorization": f"Bearer {setting('DESK_TOKEN')}"}
    for seconds in RETRY_SECONDS:
        time.sleep(seconds)
        try:
            reply = httpx.request(method, url, headers=headers, timeout=30, **details)
        except httpx.TransportError as error:
            print(f"No answer from the desk: {error}", file=sys.stderr)
            continue
        if reply.is_success:
            return reply.json()
        if reply.status_code in (400, 409):
            raise Refused(f"The desk refused: {reply.text}")
        if reply.status_code < 500 and reply.status_code != 429:
            sys.exit(f"Check DESK_URL and DESK_TOKEN, then run catch-up: {reply.text}")
    sys.exit("The desk cannot be reached. Nothing is lost: run catch-up later.")


def refund(order: str, number: str, **fields: str) -> None:
    # The return has its number before any call, so a retry or a second click has the same one.
    reference = f"order-{order}-return-{number}"
    request = {"reference": reference, "order": order, "reason": "Item returned", **fields}
    # Stored first, so that catch-up can finish the job if this process dies.
    db.execute("REPLACE INTO returns VALUES (?, ?)", [reference, json.dumps(request)])
    submit(request)


def submit(request: dict[str, str]) -> None:
    try:
        remember(call("POST", "refunds/", json=request), event=0)
    except Refused:
        db.execute("UPDATE returns SET request = NULL WHERE reference = ?", [request["reference"]])
        raise
    print(status_of(request["reference"]))


def remember(refund: dict[str, Any], *, event: int) -> None:
    """Events can come twice and out of order, so the one with the greatest id stands."""
    db.execute(
        "INSERT INTO refunds VALUES (:id, :reference, :generation, :state, :event) "
        "ON CONFLICT (id) DO UPDATE SET state = :state, event = :event WHERE event < :event",
        {**refund, "event": event},
    )


def status_of(reference: str) -> str:
    """Of a reference's generations, one that moved money counts before the newest."""
    (state,) = db.execute(
        "SELECT state FROM refunds WHERE reference = ? "
        "ORDER BY state IN ('succeeded', 'pending') DESC, generation DESC",
        [reference],
    ).fetchone() or [None]
    return f"{reference}: {FOR_THE_CUSTOMER.get(state, 'being processed')}"


def catch_up() -> None:
    """Sends what was never answered, then reads the feed. It also works with no webhooks."""
    unanswered = (
        "SELECT request FROM returns "
        "WHERE request IS NOT NULL AND reference NOT IN (SELECT reference FROM refunds)"
    )
    for (request,) in db.execute(unanswered).fetchall():
        submit(json.loads(request))
    while True:
        (cursor,) = db.execute("SELECT cursor FROM feed").fetchone()
        page = call("GET", "events/", params={"after": cursor, "limit": 500})
        for event in page["results"]:
            remember(event["data"], event=int(event["id"]))
            db.execute("UPDATE feed SET cursor = ?", [event["id"]])
        if page["next"] is None:
            return status()


def status() -> None:
    known = "SELECT reference FROM returns WHERE request IS NOT NULL "
    for (reference,) in db.execute(f"{known} OR reference IN (SELECT reference FROM refunds)"):
        print(status_of(reference))


def listen(port: int) -> None:
    verifier = Webhook(setting("SHOP_WEBHOOK_SECRET"))

    class Hook(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            size = min(int(self.headers.get("Content-Length", 0)), MAX_WEBHOOK_BYTES)
            try:
                event = verifier.verify(self.rfile.read(size), dict(self.headers))
            except WebhookVerificationError:
                return self.send_error(401)
            remember(event["data"], event=int(event["id"]))  # Stored before it is acknowledged.
            print(f"Verified {event['type']}. {status_of(event['data']['reference'])}", flush=True)
            self.send_response_only(204)
            return self.end_headers()

    with HTTPServer(("127.0.0.1", port), Hook) as server, suppress(KeyboardInterrupt):
        print(f"Listening at http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    asking = commands.add_parser("refund", help="ask the desk to refund one return")
    for name in ("order", "number", "account", "payment", "amount", "currency"):
        asking.add_argument(f"--{name}", required=True)
    asking.set_defaults(run=refund)
    listening = commands.add_parser("listen", help="take the desk's webhooks")
    listening.add_argument("--port", type=int, default=8100)
    listening.set_defaults(run=listen)
    commands.add_parser("catch-up", help="resend, and read the feed").set_defaults(run=catch_up)
    commands.add_parser("status", help="what each customer is told").set_defaults(run=status)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
