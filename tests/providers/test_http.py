import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from cryptography.hazmat.primitives import serialization

from refunds.domain.evidence import AccountFault, Outcome
from refunds.providers import connection
from refunds.providers.http import MAX_REPLY_BYTES, Answer
from tests.providers.certificates import self_signed
from tests.providers.helpers import (
    SECRET,
    TOKEN,
    ScriptedServer,
    config_for,
    made_reply,
    read,
    request_for,
    send,
)
from tests.support.providers import ADAPTERS


@pytest.fixture
def tls_server(tmp_path):
    key, certificate = self_signed()
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "both.pem").write_bytes(private + certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "both.pem")
    with ScriptedServer(tls=context) as server:
        yield server


@pytest.mark.parametrize(
    "start",
    [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"],
    ids=["headers", "body"],
)
def test_a_drip_does_not_outlast_the_deadline(scripted, server, start):
    def drip(handler):
        handler.wfile.write(start)
        for _ in range(1000):
            server.stopping.wait(0.01)
            handler.wfile.write(b"x")
        handler.close_connection = True

    server.script.append(drip)
    reply = send(scripted("stripe", call_timeout_seconds=0.3))
    assert (reply.outcome, reply.detail) == (Outcome.UNKNOWN, "No complete answer in 0.3 s.")


def test_the_attempts_deadline_shortens_the_call(scripted, server):
    server.script.append(lambda handler: server.stopping.wait())
    adapter = scripted("stripe")
    reply = adapter.send(request_for(adapter), seconds_left=lambda: 0.2)
    assert reply.detail == "No complete answer in 0.2 s."


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_deadline_that_passes_while_pacing_sends_nothing(scripted, server, name):
    paced = []
    adapter = scripted(name, pace=lambda: paced.append(1))
    calls = 2 if name in ("fragment", "paypal") else 1
    reply = adapter.send(request_for(adapter), seconds_left=lambda: 0 if len(paced) == calls else 9)
    assert (reply.outcome, server.received, len(paced)) == (Outcome.NOT_SENT, [], calls)


def test_a_refused_connection_is_not_sent(connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        adapter = connect(config_for("stripe", f"http://127.0.0.1:{deaf.getsockname()[1]}"))
        assert send(adapter).outcome is Outcome.NOT_SENT


@pytest.mark.parametrize("hangs", [False, True])
def test_a_name_that_does_not_resolve_is_not_sent(scripted, server, monkeypatch, hangs):
    def getaddrinfo(*arguments, **keywords):
        server.stopping.wait(10 if hangs else 0)
        raise socket.gaierror("no such name")

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    reply = send(scripted("stripe", call_timeout_seconds=0.2 if hangs else 30))
    assert reply.outcome is Outcome.NOT_SENT
    assert ("timed out" if hangs else "no such name") in reply.detail


def test_an_untrusted_certificate_is_not_sent(connect, tls_server):
    reply = send(connect(config_for("stripe", tls_server.url)))
    assert (reply.outcome, tls_server.received) == (Outcome.NOT_SENT, [])
    assert "CERTIFICATE_VERIFY_FAILED" in reply.detail
    assert connection.ssl_context() is connection.ssl_context()


def test_a_trusted_certificate_carries_calls_on_one_connection(connect, tls_server, monkeypatch):
    trusting = ssl.create_default_context(cadata=self_signed()[1].decode())
    monkeypatch.setattr(connection, "ssl_context", lambda: trusting)
    adapter = connect(config_for("stripe", tls_server.url))
    for _ in range(2):
        tls_server.reply(*made_reply("stripe"))
        assert send(adapter).outcome is Outcome.MADE
    assert len({request.peer for request in tls_server.received}) == 1


def test_a_proxy_that_refuses_the_tunnel_is_not_sent(connect, server, tls_server, monkeypatch):
    monkeypatch.setattr(connection, "is_loopback", lambda host: False)
    monkeypatch.setenv("https_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    server.reply(403)
    reply = send(connect(config_for("stripe", tls_server.url)))
    assert reply.outcome is Outcome.NOT_SENT
    assert [request.path for request in server.received] == [f"127.0.0.1:{tls_server.server_port}"]
    assert SECRET not in str(server.received[0].headers)


def test_a_proxy_setting_that_cannot_work_is_named(scripted, server, monkeypatch):
    monkeypatch.setattr(connection, "is_loopback", lambda host: False)
    monkeypatch.setenv("https_proxy", server.url.replace("http", "socks5"))
    monkeypatch.setenv("no_proxy", "")
    reply = send(scripted("stripe"))
    assert reply.outcome is Outcome.NOT_SENT
    assert "HTTPS_PROXY" in reply.detail


def test_a_broken_connection_is_unknown_and_not_retried(scripted, server):
    server.script.append(lambda handler: setattr(handler, "close_connection", True))
    server.reply(*made_reply("stripe"))
    adapter = scripted("stripe")
    assert (send(adapter).outcome, len(server.received)) == (Outcome.UNKNOWN, 1)
    assert send(adapter).outcome is Outcome.MADE


def test_a_connection_closed_while_idle_is_replaced(scripted, server):
    closed = threading.Event()

    def answer_and_close(handler):
        handler.answer(*made_reply("stripe"))
        handler.connection.shutdown(socket.SHUT_RDWR)
        closed.set()

    server.script.append(answer_and_close)
    server.reply(*made_reply("stripe"))
    adapter = scripted("stripe")
    send(adapter)
    assert closed.wait(10)
    assert send(adapter).outcome is Outcome.MADE


def test_a_redirect_is_not_followed(scripted, server):
    server.reply(307, headers={"Location": f"{server.url}/elsewhere"})
    assert (send(scripted("stripe")).outcome, len(server.received)) == (Outcome.UNKNOWN, 1)


def test_an_oversized_answer_is_unknown(scripted, server):
    server.reply(200, b" " * (MAX_REPLY_BYTES + 1))
    reply = send(scripted("stripe"))
    assert (reply.outcome, reply.detail) == (Outcome.UNKNOWN, "The answer is larger than 8 MB.")


def test_64_calls_fly_at_once_and_share_one_token_and_their_connections(scripted, server):
    everyone = threading.Barrier(64, timeout=20)

    def answer_together(handler):
        everyone.wait()
        handler.answer(*made_reply("paypal"))

    server.script.extend([answer_together] * 128)
    adapter = scripted("paypal")
    with ThreadPoolExecutor(64) as threads:
        outcomes = {reply.outcome for reply in threads.map(send, [adapter] * 128)}
    assert outcomes == {Outcome.MADE}
    assert (len({request.peer for request in server.received}), server.token_requests) == (64, 1)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("-1", 0), ("1e99", 3600), ("nan", None), ("soon", None), ("", None)],
)
def test_retry_after_is_read_and_bounded(header, seconds):
    assert Answer(429, {"retry-after": header}, b"").retry_after_seconds == seconds


def test_retry_after_may_be_a_date():
    date = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    assert Answer(429, {"retry-after": date}, b"").retry_after_seconds == pytest.approx(600, abs=60)


@pytest.mark.parametrize("name", ADAPTERS)
def test_an_echoed_secret_is_scrubbed(scripted, server, name):
    token = TOKEN if name in ("fragment", "paypal") else ""
    echo = f"bad {SECRET} {token} \x00" + "x" * 480 + SECRET
    error = {"type": "x", "name": "x", "errorCode": "x", "message": echo}
    adapter = scripted(name)
    for _ in range(3):
        body = {**error, "error": error, "errors": [error]}
        server.reply(400, body, {adapter.request_id_header: SECRET})
    said = repr((send(adapter), read(adapter), adapter.check_credentials()))
    assert "bad [secret]" in said
    assert not any(text in said for text in (SECRET[:8], TOKEN, "\\x00"))


def test_a_stored_request_never_goes_to_a_former_base_url(scripted, server):
    stored = request_for(scripted("adyen"))
    moved = scripted("adyen", base_url=f"{server.url}/other-region")
    assert moved.send(stored, seconds_left=lambda: 30).outcome is Outcome.NOT_SENT
    assert server.received == []


@pytest.mark.parametrize("name", ["fragment", "paypal"])
@pytest.mark.parametrize(
    ("token_reply", "fault"),
    [
        (lambda handler: setattr(handler, "close_connection", True), None),
        (lambda handler: handler.answer(200, {"access_token": "two\nlines"}), None),
        (
            lambda handler: handler.answer(400, {"error": "invalid_client"}),
            AccountFault.CREDENTIALS,
        ),
    ],
)
def test_without_a_token_nothing_is_sent(scripted, server, name, token_reply, fault):
    server.token_script.append(token_reply)
    reply = send(scripted(name))
    assert (reply.outcome, reply.fault, server.received) == (Outcome.NOT_SENT, fault, [])


def test_a_withdrawn_token_is_replaced_but_the_send_is_not_repeated(scripted, server):
    adapter = scripted("paypal")
    for status, body in (made_reply("paypal"), (401, b""), made_reply("paypal")):
        server.reply(status, body)
    outcomes = [send(adapter).outcome for _ in range(3)]
    assert outcomes == [Outcome.MADE, Outcome.NOT_SENT, Outcome.MADE]
    assert server.token_requests == 2


@pytest.mark.parametrize(
    ("url", "host", "target"),
    [
        ("http://[::1]:8080/under/v1?expand[]=a%2Fb", "[::1]:8080", "/under/v1?expand[]=a%2Fb"),
        ("https://bücher.example:443?q=ä b#end", "xn--bcher-kva.example", "/?q=%C3%A4%20b"),
        ('https://shop.example/{"a"}<`>\r\n', "shop.example", "/%7B%22a%22%7D%3C%60%3E%0D%0A"),
    ],
)
def test_an_address_goes_out_as_http_allows(url, host, target):
    _, request = connection.build_request("GET", url, {}, None)
    assert (request.headers, request.url.target) == ([(b"Host", host.encode())], target.encode())
