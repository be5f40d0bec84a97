"""Stripe's itemised balance report, with the optional columns that name the refund."""

from collections.abc import Iterable
from datetime import UTC

from refunds.simulator.amounts import major
from refunds.simulator.books import Movement
from refunds.simulator.dialects.base import csv_text

HEADER = (
    "balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,"
    "charge_id,payment_intent_id,customer_facing_amount,customer_facing_currency,"
    "refund_metadata[refund_desk_key]"
)
CATEGORIES = {
    "payment": "charge",
    "refund": "refund",
    "return": "refund_failure",
    "dispute": "dispute",
}


def balance_report(movements: Iterable[Movement]) -> str:
    return csv_text([HEADER.split(","), *map(_row, movements)])


def _row(movement: Movement) -> list[object]:
    payment, refund, subject = movement.payment, movement.refund, movement.subject
    gross = major(subject.amount_minor * (-1 if movement.is_debit else 1), subject.currency)
    currency = subject.currency.lower()
    return [
        f"txn_{subject.id[3:]}{movement.position[1]}",
        f"{movement.at.astimezone(UTC):%Y-%m-%d %H:%M:%S}",
        *(currency, gross, major(0, subject.currency), gross),
        CATEGORIES[movement.kind],
        refund.id if refund else payment.other_id,
        *(payment.other_id, payment.id, gross, currency),
        refund.marker if refund else "",
    ]
