"""`serve` as real processes, with clients and a disk that misbehave."""

import json
import signal
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import psycopg
import pytest
from django.db import connection

from reconciliation.models import StoredNotice
from refunds import clock
from refunds.models import Refund
from refunds.users.tokens import issue_token
from tests.project.installation import Installation, address_of, eventually, family_of, is_running

STALLS = [
    b"GET /healthz HTTP/1.1\r\nHost: loc",
    b"POST /webhooks/stripe/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900\r\n\r\n{",
    b"POST /webhooks/stripe/ HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n",
]


@pytest.fixture
def live(desk, database_url, monkeypatch, settings, tmp_path):
    monkeypatch.setattr(clock, "source", clock._database_time)
    desk.clock.set(clock.now())  # The provider dates its signatures by this one.
    live = Installation(
        tmp_path / "home", DATABASE_URL=database_url, REFUND_DESK_SECRET_KEY=settings.SECRET_KEY
    )
    live.configure_stripe(desk.provider, top='public_url = "https://localhost"')
    yield live
    live.close()


def in_chunks(body):
    """httpx sends an iterator with Transfer-Encoding: chunked."""
    return iter([body[:20], body[20:]])


def refuses_connections(address):
    try:
        socket.create_connection(address).close()
    except ConnectionError:
        return True
    return False


def test_f49_stalled_clients_stop_nothing_and_chunked_bodies_arrive_whole(desk, live):
    desk.sent()
    hook = desk.provider.take_webhooks()[0]
    token = issue_token(user=desk.cast.shop, actor=desk.cast.admin)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = {"account": "stripe", "amount": "10.00", "currency": "USD", "reason": "Returned"}
    first, last = (
        json.dumps(request | {"reference": name, "payment": desk.payment()}).encode()
        for name in ("first", "last")
    )
    server = live.serve("--no-worker", "--web-processes=2")
    url = httpx.URL(address_of(server))
    address = (url.host, url.port)

    with ExitStack() as stack:
        for start in STALLS * 50:
            stack.enter_context(socket.create_connection(address)).sendall(start)
        client = stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
        assert client.head("/healthz").status_code == 200
        assert client.get("/healthz").text == "ok\n"
        with socket.create_connection(address) as proxy:  # It never gets the headers alone.
            proxy.sendall(b"GET /api/v1/refunds/ HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert json.loads(proxy.recv(65536).partition(b"\r\n\r\n")[2])
        assert client.get("/signin/").status_code == 301
        assert client.get("/signin/", headers={"X-Forwarded-Proto": "https"}).status_code == 200
        client.post(
            "/webhooks/stripe/", content=in_chunks(hook.body), headers=hook.headers
        ).raise_for_status()
        assert StoredNotice.objects.count() == 1
        made = client.post("/api/v1/refunds/", content=in_chunks(first), headers=headers)
        assert (made.status_code, made.json()["amount"]) == (201, "10.00")

        # A request that is under way when the stop comes gets its whole reply.
        family = family_of(server)
        blocker = stack.enter_context(psycopg.connect(live.env["DATABASE_URL"]))
        blocker.execute("LOCK refunds_refund IN EXCLUSIVE MODE")
        caller = stack.enter_context(closing(HTTPConnection(*address, timeout=60)))
        caller.request("POST", "/api/v1/refunds/", last, headers)
        waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'refunds_refund'::regclass"
        eventually(lambda: blocker.execute(waiting).rowcount)
        server.send_signal(signal.SIGTERM)
        eventually(lambda: refuses_connections(address))
        blocker.rollback()
        assert json.load(caller.getresponse())["reference"] == "last"
        assert server.wait(60) == 0

    assert Refund.objects.filter(reference__in=["first", "last"]).count() == 2
    assert not any(map(is_running, family))
    assert "Killing" not in server.log.read_text()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("temp_file_limit = 0", "no disk space"), ("default_transaction_read_only = on", "read-only")],
)
def test_f50_health_fails_while_the_database_answers_but_cannot_write(
    client, transactional_db, setting, cause
):
    try:
        connection.cursor().execute(f"SET {setting}")
        reply = client.get("/healthz")
    finally:
        connection.close()
    assert reply.status_code == 503
    assert cause in reply.text
    assert client.get("/healthz").status_code == 200


def test_f50_health_fails_while_no_upload_could_be_buffered(client, db, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    reply = client.get("/healthz")
    assert reply.status_code == 503
    assert "temporary files" in reply.text
