"""What a refund took from the provider's balance, by its newest matched report row."""

from typing import Any

from django.apps import apps
from django.db.models import OuterRef, Subquery, TextField
from django.db.models.functions import Cast, JSONObject

from refunds.domain import costs
from refunds.domain.money import Money

_COLUMNS = (
    *("amount_minor", "currency", "settled_minor", "settled_currency"),
    *("fee_minor", "fee_currency", "payout"),
)


def settled_row() -> Subquery:
    """An annotation for refunds. The rows are those of the app above, so they are got by name."""
    rows = apps.get_model("reconciliation", "ReportRow").objects.filter(
        account=OuterRef("account"),
        provider_id=OuterRef("provider_refund_id"),
        kind="refund",
        outcome="matched",
        settled_minor__isnull=False,
    )
    figures = JSONObject(rate=Cast("exchange_rate", TextField()), **{c: c for c in _COLUMNS})
    return Subquery(rows.order_by("-happened_at").values(figures=figures)[:1])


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
