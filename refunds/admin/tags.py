"""Every template's tags and filters. All of them escape text."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import orjson
from django import template
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html

from refunds import clock, wording
from refunds.admin.columns import badge
from refunds.domain import customers, states
from refunds.domain.decisions import is_second_person
from refunds.domain.money import Money
from refunds.domain.queue_groups import QueueGroup
from refunds.domain.rights import Actor
from refunds.domain.states import State
from refunds.models import Refund
from refunds.services import approval_rules

register = template.Library()
register.filter("spoken", states.spoken)

_UNITS = ((172_800, 86_400, "days"), (3600, 3600, "h"), (60, 60, "min"), (0, 1, "s"))
STATE_LABELS: dict[str, tuple[str, str]] = {
    State.AWAITING_APPROVAL: ("Awaiting approval", "info"),
    State.APPROVED: ("Approved", "info"),
    State.SENDING: ("Sending", "info"),
    State.UNKNOWN: ("Outcome unknown", "warn"),
    State.PENDING: ("On its way", "info"),
    State.SUCCEEDED: ("Refunded", "good"),
    State.FAILED: ("Failed", "bad"),
    State.REJECTED: ("Rejected", "plain"),
    State.CANCELLED: ("Cancelled", "plain"),
}


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<span class="icon" aria-hidden="true" data-icon="{}"></span>', name)


@register.simple_tag
def state_badge(state: str, hold: str = "") -> str:
    is_held = hold and state in states.UNSENT
    label, tone = ("On hold", "warn") if is_held else STATE_LABELS[state]
    return badge(label, tone)


def span(length: timedelta) -> str:
    """Rounded down, so that a deadline never looks further off than it is."""
    seconds = max(int(length.total_seconds()), 0)
    return next(f"{seconds // size} {unit}" for least, size, unit in _UNITS if seconds >= least)


@register.filter
def age(moment: datetime) -> str:
    return span(clock.now() - moment)


when = register.filter(wording.when)


@register.filter
def payee(refund: Refund) -> str:
    """Who gets the money: the payer, whomever the request names."""
    named, payer = refund.customer, refund.payment.payer
    return f"{payer}, not {named}" if customers.clearly_differ(named, payer) else named or payer


@register.filter
def names_unchecked_customer(refund: Refund) -> bool:
    return customers.is_uncompared(refund.customer, refund.payment.payer)


@register.filter
def advice_for(group: QueueGroup | None, reader: Actor) -> str:
    return group.advice_for(reader) if group else ""


@register.filter
def may_second(user: Actor, proposer: int | None) -> bool:
    """Whether the services would count this user as the second of two people."""
    return is_second_person(user, proposer)


@register.filter
def as_json(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


cause = register.filter(wording.cause)


register.filter("rules_summary", approval_rules.summary_of)


@register.filter
def tone(state: str) -> str:
    return STATE_LABELS[state][1] if state else ""


@register.filter
def pairs(mapping: dict[str, object]) -> list[tuple[str, object]]:
    """For users' keys: a template's own `.items` would find a key named "items" first."""
    return list(mapping.items())


@register.filter
def option(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else orjson.dumps(value).decode()


@register.filter
def totals(rows: Iterable[Any]) -> str:
    """One for each currency, such as "€5.00 and $10.00"."""
    sums: Counter[str] = Counter()
    for money in filter(None, (row.money for row in rows)):
        sums[money.currency] += money.minor
    return " and ".join(str(Money(sums[code], code)) for code in sorted(sums))


@register.simple_block_tag(takes_context=True)
def dialog(context: Any, content: str, view: str, pk: object, label: str, submit: str = "") -> str:
    """A form that posts to `view`. A button with commandfor="VIEW-PK" opens it, with no script."""
    url, token = reverse(f"admin:{view}", args=[pk]), context.get("csrf_token")
    values = {"id": f"{view}-{pk}", "url": url, "label": label, "submit": submit or label}
    return render_to_string(
        "desk/parts/dialog.html", values | {"content": content, "csrf_token": token}
    )
