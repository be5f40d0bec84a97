"""Two `serve` processes behind deploy/nginx.conf, with TLS."""

import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.core.management import call_command

from refunds import clock
from refunds.models import Refund
from refunds.users.tokens import issue_token
from tests.project.installation import address_of, eventually

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
EXAMPLE = Path(__file__).parents[2] / "deploy/nginx.conf"
REFUNDS = int(os.environ.get("NGINX_TEST_REFUNDS", 60))
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
    "-addext subjectAltName=DNS:localhost -keyout key.pem -out fullchain.pem"
)

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def start_nginx(directory, port, upstreams):
    subprocess.run(shlex.split(CERTIFY), cwd=directory, capture_output=True, check=True)
    site = re.sub(r"/etc/ssl/refund-desk|/var/log/nginx", str(directory), EXAMPLE.read_text())
    site = re.sub(r"127\.0\.0\.1:800([01])", lambda found: upstreams[int(found[1])], site)
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    paths = "".join(f"{kind}_temp_path {directory};" for kind in TEMPORARY)
    (directory / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {directory}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {paths}\n{site}}}"
    )
    return subprocess.Popen([NGINX, "-e", directory / "error.log", "-c", directory / "nginx.conf"])


@pytest.fixture
def proxied(desk, database_url, install, monkeypatch, settings, tmp_path):
    monkeypatch.setattr(clock, "source", clock._database_time)
    port = free_port()
    servers = []
    for name in ("first", "second"):
        machine = install(
            name, DATABASE_URL=database_url, REFUND_DESK_SECRET_KEY=settings.SECRET_KEY
        )
        machine.configure_stripe(
            desk.provider,
            top=f'public_url = "https://localhost:{port}"',
            call_timeout_seconds=3,
            recheck_seconds=[0.5],
        )
        servers.append(machine.serve())
    upstreams = [address_of(server).removeprefix("http://") for server in servers]
    nginx = start_nginx(tmp_path, port, upstreams)
    with httpx.Client(
        base_url=f"https://localhost:{port}",
        verify=ssl.create_default_context(cafile=tmp_path / "fullchain.pem"),
        timeout=60,
        trust_env=False,
    ) as client:
        try:
            eventually(lambda: (tmp_path / "nginx.pid").exists())
            yield client, servers
        finally:
            nginx.kill()
            nginx.wait()


def test_sign_in_works_and_a_killed_server_loses_and_doubles_nothing(desk, proxied):
    client, servers = proxied
    sign_in_and_load_a_styled_page(client, desk.cast.auditor)
    shop, approver = (
        {"Authorization": f"Bearer {issue_token(user=user, actor=desk.cast.admin)}"}
        for user in (desk.cast.shop, desk.cast.approver)
    )
    payments = desk.provider.add_payments(REFUNDS, 100_00, "USD")
    desk.provider.inject("lost_reply", probability=0.1)
    desk.provider.set_latency(0.05)

    def refund(payment):
        """The caller never retries: nginx has to hide the death."""
        if payment == payments[REFUNDS // 2]:
            servers[0].kill()
        request = {"account": "stripe", "amount": "10.00", "currency": "USD", "reason": "Returned"}
        made = client.post(
            "/api/v1/refunds/",
            json={**request, "reference": f"return-{payment}", "payment": payment},
            headers=shop,
        ).raise_for_status()
        client.post(
            f"/api/v1/refunds/{made.json()['id']}/approve/", json={}, headers=approver
        ).raise_for_status()

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(refund, payments))
    eventually(lambda: Refund.objects.filter(state="succeeded").count() == REFUNDS)

    assert servers[0].poll() is not None
    assert desk.provider.refund_counts() == dict.fromkeys(payments, 1)
    call_command("verify")


def sign_in_and_load_a_styled_page(client, user):
    hasher = PBKDF2PasswordHasher()  # The servers do not know the tests' fast one.
    user.password = hasher.encode("a long enough password", hasher.salt())
    user.save()
    form = client.get("/signin/").raise_for_status()
    signed_in = client.post(
        "/signin/",
        data={
            "login": user.username,
            "password": "a long enough password",
            "csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', form.text)[1],
        },
        headers={"Origin": str(client.base_url).rstrip("/")},
    )
    assert signed_in.status_code == 302
    assert [cookie.secure for cookie in client.cookies.jar if "session" in cookie.name] == [True]
    assert "max-age" in signed_in.headers["Strict-Transport-Security"]
    stylesheet = re.search(r'href="(/static/[^"]+\.css)', form.text)[1]
    assert client.get(stylesheet).headers["Content-Type"].startswith("text/css")
    client.cookies.clear()
