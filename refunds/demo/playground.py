"""The demo that a person tries."""

import base64
import json
import secrets
import shlex
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from django.conf import settings
from django.core.management.base import CommandError

from refunds.demo import faults, shop
from refunds.demo.fetched_month import close_fetched_month
from refunds.demo.month import plant_month
from refunds.demo.stage import Stage
from refunds.models import Subscriber
from refunds.users.tokens import issue_token

TICK_SECONDS = 0.25
_SECRET = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"  # For the shop's webhooks.

WELCOME = """
Refund Desk is at {url}/

Sign in with the password {password} as
  operator, operator2   work the review queue: start here, and see each tab
  approver, approver2   approve refunds and the batch
  requester             request a refund, or upload a spreadsheet
  auditor, admin        read the books; manage people
Two-person steps need a second sign-in, such as in a private window.

Every provider is simulated. Here the desk waits {minutes} minutes before it resolves a refund
in doubt, so that you can press the buttons first. Refund these payments as often as you like:
{payments}

API token: {token}
  curl {url}/api/v1/refunds/ -H 'Authorization: Bearer {token}' \\
    -H 'Content-Type: application/json' \\
    -d '{body}'

Last month's close of {last_month} has four differences to find.
That of {fetched} is closed from fetched data, with fees and exchange in its journal.
What an account in watch mode shows, with nothing sent:
  REFUND_DESK_HOME={home} {program} sync {watched}
{more}
Ctrl-C stops the demo and deletes all of it."""
SHOP_HINT = """
The example shop, from a checkout:
  export DESK_URL={url} DESK_TOKEN={token}
  SHOP_WEBHOOK_SECRET={secret} python examples/shop/shop.py listen --port {port}
"""


def config(shop_port: int | None) -> str:
    subscriber = f'[[subscribers]]\nurl = "http://127.0.0.1:{shop_port}/"\nsecret = "{_SECRET}"\n'
    return shop.TIERS + (subscriber if shop_port else "")


def run(stage: Stage, *, shop_port: int | None, say: Callable[[str], None]) -> NoReturn:
    close_fetched_month(
        account=shop.FETCHED,
        provider=stage.providers[shop.FETCHED],
        cast=stage.cast,
        clock=stage.clock,
        present=stage.clock.present,
    )
    plant_month(
        account=shop.LAST_MONTH,
        provider=stage.providers[shop.LAST_MONTH],
        cast=stage.cast,
        clock=stage.clock,
        present=stage.clock.present,
    )
    shop.Shop(stage).play()
    faults.add_named_payments(stage)
    Subscriber.objects.update(since=stage.clock.present)  # The shop is spared the history.
    password, token = stage.cast.give_password(), issue_token(user=stage.cast.shop)
    hint = SHOP_HINT.format(url=stage.url, token=token, secret=_SECRET, port=shop_port)
    stage.open_desk()
    say(_welcome(stage, password=password, token=token, more=hint if shop_port else ""))
    while stage.desk.is_alive():
        faults.relay_webhooks(stage)
        faults.excuse_faults()
        time.sleep(TICK_SECONDS)
    raise CommandError("The demo's desk has stopped.")


def _welcome(stage: Stage, **values: str) -> str:
    body = {
        "reference": "my-first-refund",
        "account": "stripe-us",
        "payment": "pi_lost_reply",
        "amount": "100.00",
        "currency": "USD",
        "reason": "Item returned",
    }
    return WELCOME.format(
        url=stage.url,
        minutes=shop.RECHECK_SECONDS // 60,
        payments="\n".join(
            f"  {each.account:<19}{each.id:<17}{each.currency}  {each.story}"
            for each in faults.PAYMENTS
        ),
        body=json.dumps(body),
        home=shlex.quote(str(settings.DESK_HOME)),
        program=shlex.quote(str(Path(sysconfig.get_path("scripts"), "refund-desk"))),
        last_month=shop.LAST_MONTH,
        fetched=shop.FETCHED,
        watched=shop.WATCHED,
        **values,
    )
