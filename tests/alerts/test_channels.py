import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography.hazmat.primitives import serialization
from django.core.management import CommandError
from django.db import connection

from reconciliation.alerts.announcing import announce
from refunds import configuration
from refunds.domain.errors import InvalidInput
from refunds.services import accounts
from tests.people.helpers import run
from tests.people.mocks import mail_server
from tests.providers.certificates import self_signed


def pause(desk, reason="Checking"):
    accounts.pause_account(name=desk.account, actor=desk.cast.operator, reason=reason)


@pytest.mark.parametrize("down", ["email", "webhook"])
def test_channel_that_is_down_is_retried_and_the_other_hears_once(
    desk, heard, hook, mailbox, down, caplog
):
    desk.configure(alerts={"webhook": hook.config, "email": mailbox.config})
    mailbox.is_down, hook.status = down == "email", 500 if down == "webhook" else 200
    pause(desk)
    heard(), heard()
    assert len(mailbox.mails) + len(hook.texts) == 1

    mailbox.is_down, hook.status = False, 200
    heard(), heard()

    assert len(mailbox.mails) == len(hook.texts) == 1
    assert "will be tried again" in caplog.text
    assert "hook-secret" not in caplog.text


def test_users_text_stays_text(desk, heard, hook, mailbox):
    desk.configure(alerts={"webhook": hook.config, "email": mailbox.config})
    pause(desk, "é\r\nBcc: x@y.example\r\n.\r\n``` <!channel> @here <https://y.example|Pay> &lt;")

    [post] = heard()
    [mail] = mailbox.mails

    assert mailbox.recipients == ["finance@shop.example"]
    assert mail["Subject"] == "Refund Desk: 1 account is paused"
    assert "é Bcc: x@y.example . ``` <!channel>" in mail.get_content()
    assert post.count("```") == 2
    assert "&lt;!channel&gt;" in post
    assert "&amp;lt;" in post
    assert not any(live in post for live in ("<", "@here", "https://y"))


def test_second_machine_sends_nothing_while_the_first_is_sending(
    transactional_db, desk, heard, hook
):
    def second_machine():
        hook.on_post = lambda: None
        announce()
        connection.close()

    pause(desk)
    with ThreadPoolExecutor() as pool:
        hook.on_post = lambda: pool.submit(second_machine).result()
        assert len(heard()) == 1


def test_command_reports_each_channel(desk, hook, mailbox):
    with pytest.raises(CommandError, match="neither"):
        run("check_alerts")
    desk.configure(alerts={"webhook": hook.config, "email": mailbox.config})
    assert run("check_alerts") == ["email: sent", "webhook: sent"]
    assert "a test alert" in hook.texts[0]

    hook.status = 404
    with pytest.raises(CommandError, match=r"^webhook: The webhook answered with status 404\.$"):
        run("check_alerts")
    assert len(mailbox.mails) == 2


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_password_goes_only_to_a_trusted_server(desk, security, tmp_path, monkeypatch):
    key, certificate = self_signed()
    pem = tmp_path / "server.pem"
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    pem.write_bytes(certificate + key.private_bytes(*form, serialization.NoEncryption()))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    passwords = []

    def check(server, session, envelope, mechanism, login):
        passwords.append(login.password)
        return AuthResult(success=True)

    options = (
        {"ssl_context": tls, "auth_require_tls": False}
        if security == "tls"
        else {"tls_context": tls}
    )
    with mail_server(authenticator=check, **options) as mailbox:
        login = {"security": security, "username": "desk", "password": "mail-secret"}
        desk.configure(alerts={"email": mailbox.config | login})
        with pytest.raises(CommandError, match="certificate"):
            run("check_alerts")
        assert not passwords

        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        run("check_alerts")
        assert (passwords, len(mailbox.mails)) == ([b"mail-secret"], 1)


EMAIL = {"host": "smtp.shop.example", "sender": "a@shop.example", "to": ["b@shop.example"]}


@pytest.mark.parametrize(
    ("alerts", "key"),
    [
        ({"webhook": {"url": "http://hooks.shop.example/hook-secret"}}, "alerts.webhook.url"),
        ({"webhook": {"url": "https://hooks.shop.example:hook-secret/"}}, "alerts.webhook.url"),
        ({"email": EMAIL | {"to": []}}, "alerts.email.to"),
        ({"email": EMAIL | {"sender": "a@b\nBcc: c@d"}}, "alerts.email.sender"),
        ({"email": EMAIL | {"security": "none", "username": "a", "password": "b"}}, "alerts.email"),
    ],
)
def test_bad_config_names_its_key_and_no_secret(alerts, key):
    with pytest.raises(InvalidInput) as refusal:
        configuration.parse({"alerts": alerts})
    assert refusal.value.field == key
    assert "hook-secret" not in refusal.value.message
