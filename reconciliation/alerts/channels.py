"""Writes one message as a mail or as a Slack-style post, and sends it."""

import logging
import re
import smtplib
import ssl
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid
from functools import partial
from html import escape
from urllib.parse import urlsplit

import orjson

from refunds import clock, configuration
from refunds.config.sections import EmailSettings, WebhookSettings
from refunds.providers.http import CallFailed, Http

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
MAX_LINE_LENGTH = 300
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_MENTION_OR_LINK = re.compile(r"@|:(?=//)")


class Undelivered(Exception):
    """Its message holds no secret."""


@dataclass(frozen=True, slots=True)
class Part:
    heading: str  # The desk's own words. Users' text goes in `lines` alone.
    lines: Sequence[str]
    link: str


Send = Callable[[Sequence[Part]], None]


def configured() -> dict[str, Send]:
    alerts, channels = configuration.current().alerts, dict[str, Send]()
    if alerts.email:
        channels["email"] = partial(mail, alerts.email)
    if alerts.webhook:
        channels["webhook"] = partial(_post, alerts.webhook)
    return channels


def _one_line(text: str) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}…"


def mail(settings: EmailSettings, parts: Sequence[Part]) -> None:
    message = EmailMessage()
    message["Subject"] = f"Refund Desk: {'; '.join(part.heading for part in parts)}"
    message["From"], message["To"] = settings.sender, ", ".join(settings.to)
    message["Date"] = format_datetime(clock.now())
    message["Message-ID"] = make_msgid(domain=settings.sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    blocks = ([p.heading, *(f"  {_one_line(line)}" for line in p.lines), p.link] for p in parts)
    message.set_content("\n\n".join(map("\n".join, blocks)), cte="quoted-printable")
    try:
        # Not `with server`: a fault in its goodbye would have a delivered mail sent again.
        with closing(_connect(settings)) as server:
            if settings.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if settings.username and settings.password:
                server.login(settings.username, settings.password.get_secret_value())
            refused = server.send_message(message)
    except smtplib.SMTPAuthenticationError:
        raise Undelivered("The mail server refuses the user name or password.") from None
    except UnicodeError:
        raise Undelivered("The mail host, user name or password is not valid in SMTP.") from None
    except OSError as error:
        raise Undelivered(f"The mail was not accepted: {_one_line(str(error))}") from None
    if refused:
        logger.warning("The mail server refused an alert for %s.", ", ".join(refused))


def _connect(settings: EmailSettings) -> smtplib.SMTP:
    address = settings.host, settings.port or _PORTS[settings.security]
    if settings.security == "tls":
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(*address, timeout=TIMEOUT_SECONDS, context=context)
    return smtplib.SMTP(*address, timeout=TIMEOUT_SECONDS)


def _post(settings: WebhookSettings, parts: Sequence[Part]) -> None:
    blocks = (
        [f"*Refund Desk: {part.heading}*", "```", *map(_inert, part.lines), "```", part.link]
        for part in parts
    )
    body = orjson.dumps({"text": "\n\n".join(map("\n".join, blocks)), "unfurl_links": False})
    url = settings.url.get_secret_value()
    hidden = [url, urlsplit(url).netloc]
    with closing(Http(timeout=TIMEOUT_SECONDS, pace=lambda: None, secrets=hidden)) as http:
        try:
            answer = http.call("POST", url, {"Content-Type": "application/json"}, body)
        except CallFailed as failure:
            raise Undelivered(failure.detail) from None
    if not 200 <= answer.status < 300:
        raise Undelivered(f"The webhook answered with status {answer.status}.")


def _inert(line: str) -> str:
    """It cannot leave its code block, mention anyone or become a link."""
    text = escape(_one_line(line), quote=False).replace("`", "'")
    return _MENTION_OR_LINK.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
