"""The groups of refunds that the overview counts, and that the list of refunds opens."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Sum, TextField, Value, When
from django.db.models.functions import Coalesce

from refunds import clock
from refunds.domain.errors import InvalidInput
from refunds.domain.journal import EntryKind, Ledger
from refunds.domain.money import parse_currency
from refunds.domain.states import State
from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.models import JournalEntry, Refund, User
from refunds.queries import owed
from refunds.queries.refunds import created

NO_CODE = "-"  # No reason code can be spelt so.
# A refund's requester is this user, unless it was for an address that is no user's.
REQUESTER = Coalesce("on_behalf_of", "requested_by")
REQUESTER_ADDRESS = Case(
    When(on_behalf_of=None, then="on_behalf_of_email"), default=Value(""), output_field=TextField()
)
OUTCOMES = {
    "failed": ("Failed without paying", Q(state=State.FAILED, has_succeeded=False)),
    "came_back": ("Paid, then came back", Q(state=State.FAILED, has_succeeded=True)),
}
# From request to payment. Each lasts until the next begins.
WAITS = {
    "Under a minute": timedelta(0),
    "1 to 60 minutes": timedelta(minutes=1),
    "1 to 24 hours": timedelta(hours=1),
    "1 to 3 days": timedelta(days=1),
    "3 to 7 days": timedelta(days=3),
    "Over 7 days": timedelta(days=7),
}
WAIT = F("state_since") - F("created_at")
COSTS = {"fees": "Fees", "exchange": "Exchange loss or gain", "converted": "Converted refunds"}
TAKEN = Sum(
    Case(When(credit_ledger=Ledger.CLEARING, then="amount_minor"), default=-F("amount_minor"))
)
CHOICES = {
    "outcome": {name: label for name, (label, _) in OUTCOMES.items()},
    "wait": {label: f"Time to pay: {label.lower()}" for label in WAITS},
    "owed": {age: f"Owed: {age.lower()}" for age in owed.AGES},
    "overpaid": {age: f"Overpaid: {age.lower()}" for age in owed.AGES},
    "cost": {name: f"With a cost: {label.lower()}" for name, label in COSTS.items()},
}
NAMES = (
    *("created_from", "created_to", "requester", "reason_code", "currency", "cost_currency"),
    *CHOICES,
)


def narrowed(refunds: QuerySet[Refund], asked: Mapping[str, str]) -> QuerySet[Refund]:
    """By those of `NAMES` that are asked for."""
    for name in NAMES:
        if value := clean_text(asked.get(name, ""), field=name, limit=MAX_NAME_LENGTH):
            if name in CHOICES and value not in CHOICES[name]:
                message = f"{name.capitalize()}: that is not one of the choices."
                raise InvalidInput("invalid", message)
            refunds = refunds.filter(_condition(name, value, asked))
    return refunds


def cost_entries() -> QuerySet[Any]:
    """Journal entries, with which of `COSTS` each is as `cost`. Add them up by `TAKEN`."""
    in_own = Q(kind=EntryKind.EXCHANGE, currency=F("provider_refund__currency"))
    # As `domain.costs.exchange_loss`: once the customer's amount is back, the rest is lost.
    own = JournalEntry.objects.filter(in_own, provider_refund=OuterRef("provider_refund"))
    is_out = Exists(own.values("provider_refund").annotate(minor=TAKEN).exclude(minor=0))
    cost = Case(
        When(kind=EntryKind.FEE, then=Value("fees")),
        When(is_out, then=Value("converted")),
        default=Value("exchange"),
    )
    entries = JournalEntry.objects.filter(kind__in=[EntryKind.FEE, EntryKind.EXCHANGE])
    return entries.exclude(in_own).annotate(cost=cost)


def _condition(name: str, value: str, asked: Mapping[str, str]) -> Q:
    match name:
        case "created_from" | "created_to":
            return created(name, value)
        case "requester":
            named = list(User.objects.filter(Q(username__iexact=value) | Q(email__iexact=value)))
            # A request may have named the address before it was a user's.
            addresses = {value.lower(), *(each.email.lower() for each in named if each.email)}
            return (
                Q(on_behalf_of__in=named)
                | Q(on_behalf_of=None, on_behalf_of_email__in=addresses)
                | Q(on_behalf_of=None, on_behalf_of_email="", requested_by__in=named)
            )
        case "reason_code":
            return Q(reason_code="" if value == NO_CODE else value)
        case "currency":
            return Q(currency=parse_currency(value))
        case "outcome":
            return OUTCOMES[value][1]
        case "wait":
            least, most = _bounds(WAITS, value)
            from_ = Q(state_since__gte=F("created_at") + least) if least else Q()
            until = Q(state_since__lt=F("created_at") + most) if most else Q()
            return Q(state=State.SUCCEEDED) & from_ & until
        case "owed" | "overpaid":
            ages = {age: timedelta(days=days) for age, days in owed.AGES.items()}
            (least, most), now = _bounds(ages, value), clock.now()
            balances = owed.open_balances().filter(
                Q(outstanding_minor__gt=0) if name == "owed" else Q(outstanding_minor__lt=0),
                Q(open_since__lte=now - least) if least else Q(),
                Q(open_since__gt=now - most) if most else Q(),
            )
            return Q(pk__in=balances.values("refund"))
        case "cost":
            entries = cost_entries().filter(cost=value)
            if currency := asked.get("cost_currency"):
                entries = entries.filter(currency=parse_currency(currency))
            return Q(pk__in=entries.values("refund"))
    return Q()


def _bounds(starts: dict[str, timedelta], label: str) -> tuple[timedelta, timedelta | None]:
    least = starts[label]
    return least, next((start for start in starts.values() if start > least), None)
