"""A mail server, a webhook and an identity provider, on loopback."""

import base64
import email.policy
import hashlib
import json
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from aiosmtpd.controller import Controller


class Mailbox:
    def __init__(self):
        self.mails, self.recipients, self.is_down = [], [], False

    async def handle_DATA(self, server, session, envelope):
        if self.is_down:
            return "451 Try later"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.recipients += envelope.rcpt_tos
        return "250 OK"


@contextmanager
def mail_server(**options):
    mailbox = Mailbox()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(mailbox, "127.0.0.1", port, server_hostname="mail.test", **options)
    server.start()
    mailbox.config = {
        "host": "127.0.0.1",
        "port": port,
        "security": "none",
        "sender": "desk@shop.example",
        "to": "finance@shop.example",
    }
    try:
        yield mailbox
    finally:
        server.stop()


@contextmanager
def serving(mock):
    """`mock.answer(path, body)` gives a status and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = mock.answer(self.path, body)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        mock.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield mock
        finally:
            server.shutdown()


class Hook:
    def __init__(self):
        self.texts, self.status, self.on_post = [], 200, lambda: None

    def answer(self, path, body):
        self.on_post()
        if self.status == 200:
            self.texts.append(json.loads(body)["text"])
        return self.status, path


class Issuer:
    def __init__(self):
        self.is_down, self.audience = False, "desk"

    def authorize(self, address, **claims):
        """The person signs in here. Gives the address that their browser is sent back to."""
        assert address.startswith(f"{self.url}/authorize?")
        self.asked, self.claims = dict(parse_qsl(urlsplit(address).query)), claims
        reply = urlencode({"code": "granted", "state": self.asked["state"]})
        return f"{self.asked['redirect_uri']}?{reply}"

    def answer(self, path, body):
        if self.is_down:
            return 503, {}
        if path == "/.well-known/openid-configuration":
            return 200, {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "userinfo_endpoint": f"{self.url}/userinfo",
                "jwks_uri": f"{self.url}/keys",
            }
        if path == "/userinfo":
            return 200, self.claims
        return self._token(dict(parse_qsl(body.decode())))

    def _token(self, form):
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if (form["client_secret"], challenge) != ("client-secret", self.asked["code_challenge"]):
            return 400, {"error": "invalid_grant"}
        claims = {"iss": self.url, "aud": self.audience, "exp": time.time() + 60, **self.claims}
        return 200, {"access_token": "access", "id_token": jwt.encode(claims, "k" * 32)}
