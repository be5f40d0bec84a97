"""Stripe's balance transactions and their payouts, written as its itemised balance report."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from refunds.domain.money import EXPONENTS, Money
from refunds.providers.fetching import FetchedReport, as_csv
from refunds.providers.stripe.changes import Query
from refunds.providers.stripe.objects import UNITS, Page, Refund
from refunds.providers.stripe.reading import Get
from refunds.providers.stripe.reports import MARKER_COLUMN
from refunds.providers.wire import Id, UnixTime, Wire, Word

PAYOUT_LAG = timedelta(days=3)  # Stripe lists what a payout holds only some time after making it.
_HEADER = (
    *("balance_transaction_id", "created_utc", "reporting_category", "source_id"),
    *("currency", "gross", "fee", "net", "exchange_rate", "automatic_payout_id"),
    *("customer_facing_amount", "customer_facing_currency", "payment_intent_id", "charge_id"),
    MARKER_COLUMN,
)


class _Transaction(Wire):
    id: Id
    created: UnixTime
    reporting_category: Word
    currency: str
    amount: int
    fee: int
    net: int
    exchange_rate: float | None = None
    source: Id | dict[str, Any] | None = None


class _Payout(Wire):
    id: Id
    reconciliation_status: str = ""  # Never "completed" on a manual or instant payout.


def fetch(get: Get, *, since: datetime, until: datetime, earliest: datetime) -> FetchedReport:
    """Goes back before `since` for a refund that a new payout holds, but not before `earliest`."""
    start, end = int(since.timestamp()), int(until.timestamp())
    payouts = {}
    for payout in map(_Payout.read, _all(get, "payouts", _within(since - PAYOUT_LAG, until))):
        if payout.reconciliation_status != "completed":
            continue
        for item in _all(get, "balance_transactions", [("payout", payout.id)]):
            paid = _Transaction.read(item)
            if "refund" in paid.reporting_category and paid.created >= int(earliest.timestamp()):
                payouts[paid.id], start = payout.id, min(start, paid.created)
    first, last = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)
    listed = _all(get, "balance_transactions", [*_within(first, last), ("expand[]", "data.source")])
    rows = [_row(each, payouts.get(each.id, "")) for each in map(_Transaction.read, listed)]
    return FetchedReport(content=as_csv(_HEADER, reversed(rows)), period=(first, last))


def _within(first: datetime, last: datetime) -> Query:
    return [("created[gte]", _seconds(first)), ("created[lte]", _seconds(last))]


def _seconds(moment: datetime) -> str:
    return str(int(moment.timestamp()))


def _all(get: Get, path: str, query: Query) -> Iterator[dict[str, Any]]:
    after = ""
    while True:
        position = [("starting_after", after)] if after else []
        page = Page.read(get(path, [*query, ("limit", "100"), *position]))
        yield from page.data
        if not (after := page.next_after(after)):
            return


def _row(transaction: _Transaction, payout: str) -> dict[str, object]:
    source, currency = transaction.source, transaction.currency
    row: dict[str, object] = {
        "balance_transaction_id": transaction.id,
        "created_utc": f"{datetime.fromtimestamp(transaction.created, UTC):%F %T}",
        "reporting_category": transaction.reporting_category,
        "source_id": source.get("id") if isinstance(source, dict) else source,
        "currency": currency,
        "gross": _signed(transaction.amount, currency),
        "fee": _signed(transaction.fee, currency),
        "net": _signed(transaction.net, currency),
        "automatic_payout_id": payout,
    }
    if not (isinstance(source, dict) and source.get("object") == "refund"):
        return row
    refund = Refund.read(source)
    if refund.source_transfer_reversal:  # Stripe files it under refunds, but the platform gets it.
        return row | {"reporting_category": "transfer_reversal"}
    money = UNITS.read(refund.amount, refund.currency)
    if transaction.exchange_rate:  # It relates Stripe's smallest units, not whole ones.
        places = _exponent(money.currency) - _exponent(currency.upper())
        row["exchange_rate"] = f"{Decimal(str(transaction.exchange_rate)).scaleb(places):f}"
    return row | {
        "customer_facing_amount": money.decimal,
        "customer_facing_currency": money.currency,
        "payment_intent_id": refund.payment_intent,
        "charge_id": refund.charge,
        MARKER_COLUMN: refund.marker,
    }


def _exponent(currency: str) -> int:
    return UNITS.exponents.get(currency, EXPONENTS[currency])


def _signed(amount: int, currency: str) -> str:
    money = UNITS.read(abs(amount), currency)
    return Money(-money.minor if amount < 0 else money.minor, money.currency).decimal
