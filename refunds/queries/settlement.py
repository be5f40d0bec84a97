"""What a refund took from the provider's balance, by its newest matched report row."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet, Subquery, TextField
from django.db.models.functions import Cast, JSONObject

from refunds.domain import costs
from refunds.domain.money import Money

_COLUMNS = (
    *("amount_minor", "currency", "settled_minor", "settled_currency"),
    *("fee_minor", "fee_currency", "payout"),
)


def rows_of_refund() -> QuerySet[Any]:
    """Reports belong to the app above, which replaces this as it starts: `reconciliation.apps`."""
    raise ImproperlyConfigured("The reconciliation app is not installed.")


def settled_row() -> Subquery:
    """An annotation for refunds."""
    figures = JSONObject(rate=Cast("exchange_rate", TextField()), **{c: c for c in _COLUMNS})
    return Subquery(rows_of_refund().values(figures=figures)[:1])


def settlement_of(row: dict[str, Any]) -> dict[str, str | None]:
    currency = row["settled_currency"]
    fee = costs.fee_as_settled(
        Money(row["fee_minor"] or 0, row["fee_currency"] or currency),
        money=Money(row["amount_minor"], row["currency"]),
        settled=Money(row["settled_minor"], currency),
    )
    return {
        "amount": Money(row["settled_minor"] - fee.minor, currency).decimal,
        "currency": currency,
        "fee": fee.decimal,
        "exchange_rate": row["rate"] and row["rate"].rstrip("0").rstrip("."),
        "payout": row["payout"] or None,
    }
