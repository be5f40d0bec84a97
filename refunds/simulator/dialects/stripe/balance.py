"""Stripe's balance transactions, and one automatic payout for each UTC day that has any."""

from collections.abc import Mapping
from datetime import UTC, datetime

from refunds.simulator.books import Books, Movement
from refunds.simulator.dialects.base import Refusal, whole_number
from refunds.simulator.dialects.stripe import objects
from refunds.simulator.dialects.stripe.objects import UNITS
from refunds.simulator.wire import Json

DAY = 86400


def transactions(books: Books, query: Mapping[str, str], now: datetime, *, expand: bool) -> Json:
    moved = _movements(books, now)
    if "payout" in query:
        moved = [each for each in moved if f"po_{each.position[0] // DAY}" == query["payout"]]
    return _page([_transaction(each, expand) for each in moved], query)


def payouts(books: Books, query: Mapping[str, str], now: datetime) -> Json:
    days = sorted({each.position[0] // DAY for each in _movements(books, now)})
    common = {"object": "payout", "automatic": True, "reconciliation_status": "completed"}
    made: list[Json] = [{"id": f"po_{day}", "created": (day + 1) * DAY, **common} for day in days]
    return _page([each for each in made if each["created"] <= now.timestamp()], query)


def _movements(books: Books, now: datetime) -> list[Movement]:
    until = datetime.fromtimestamp(int(now.timestamp()) + 1, UTC)
    moved = books.movements(datetime.fromtimestamp(0, UTC), until)
    return [each for each in moved if objects.captured_minor(each.payment)]


def _transaction(movement: Movement, expand: bool) -> Json:
    settled, refund, payment = movement.settled, movement.refund, movement.payment
    source = objects.refund(refund, payment) if refund else objects.charge(payment)
    gross = settled.gross_minor * (-1 if movement.is_debit else 1)
    places = UNITS.exponent(settled.currency) - UNITS.exponent(movement.subject.currency)
    return {
        "id": objects.transaction_id(movement),
        "object": "balance_transaction",
        "created": movement.position[0],
        "amount": UNITS.from_minor(gross, settled.currency),
        "fee": UNITS.from_minor(settled.fee_minor, settled.currency),
        "net": UNITS.from_minor(gross - settled.fee_minor, settled.currency),
        "currency": settled.currency.lower(),
        "exchange_rate": float(settled.rate.scaleb(places)) if settled.rate else None,
        "reporting_category": objects.category_of(movement),
        "source": source if expand else source["id"],
    }


def _page(oldest_first: list[Json], query: Mapping[str, str]) -> Json:
    def number(name: str, default: int) -> int:
        return whole_number(
            query.get(name, str(default)), Refusal(400, "parameter_invalid_integer")
        )

    first, last, limit = (
        number("created[gte]", 0),
        number("created[lte]", 2**40),
        number("limit", 10),
    )
    items = [each for each in reversed(oldest_first) if first <= each["created"] <= last]
    if after := query.get("starting_after"):
        ids = [each["id"] for each in items]
        if after not in ids:
            raise Refusal(400, "resource_missing", "starting_after names no such object.")
        items = items[ids.index(after) + 1 :]
    return {"object": "list", "data": items[:limit], "has_more": len(items) > limit}
