"""PayPal's Settlement Report, in which the first field says what each row is."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from refunds.simulator.books import Books, Movement
from refunds.simulator.dialects.base import csv_text
from refunds.simulator.dialects.paypal.objects import MERCHANT_ID, conversion

COLUMNS = (
    "CH,Transaction ID,Invoice ID,PayPal Reference ID,PayPal Reference ID Type,"
    "Transaction Event Code,Transaction Initiation Date,Transaction Completion Date,"
    "Transaction  Debit or Credit,Gross Transaction Amount,Gross Transaction Currency,"
    "Fee Debit or Credit,Fee Amount,Fee Currency,Custom Field,Consumer ID"
)
EVENT_CODES = {"payment": "T0006", "refund": "T1107", "return": "T1107", "dispute": "T1201"}


def settlement_report(books: Books, start: datetime, end: datetime, now: datetime) -> str:
    rows, totals = [], defaultdict[str, Counter[bool]](Counter)
    for movement in books.movements(start, end):
        rows.append(_row(movement))
        rows += (_conversion_row(movement, *side) for side in conversion(movement))
        totals[movement.subject.currency][movement.is_debit] += movement.subject.amount_minor
    sums = [(currency, total[False], total[True], 0, 0) for currency, total in totals.items()]
    return csv_text(
        [
            ("RH", _time(now), "A", MERCHANT_ID, "009"),
            ("FH", "01"),
            ("SH", _time(start), _time(end - timedelta(seconds=1)), MERCHANT_ID),
            COLUMNS.split(","),
            *rows,
            *(("SF", *each) for each in sums),
            ("SC", len(rows)),
            *(("RF", *each) for each in sums),
            ("RC", len(rows)),
            ("FF", len(rows)),
        ]
    )


def _time(at: datetime) -> str:
    return f"{at.astimezone(ZoneInfo('America/Los_Angeles')):%Y/%m/%d %H:%M:%S %z}"


def _row(movement: Movement) -> list[object]:
    subject, marker = movement.subject, movement.refund.marker if movement.refund else ""
    own_id = f"D{movement.position[1]:016}" if movement.kind == "dispute" else subject.id
    reference = ("", "") if movement.kind == "payment" else (movement.payment.id, "TXN")
    fee = movement.settled.fee_minor
    begun = subject.created_at if movement.kind == "refund" else movement.at
    return [
        *("SB", own_id, marker, *reference, EVENT_CODES[movement.kind]),
        *(_time(begun), _time(movement.at), "DR" if movement.is_debit else "CR"),
        *(subject.amount_minor, subject.currency),
        *("DR" if fee > 0 else "CR", abs(fee), subject.currency),
        *(marker, movement.payment.customer),
    ]


def _conversion_row(movement: Movement, name: str, minor: int, currency: str) -> list[object]:
    return [
        *("SB", name, "", movement.subject.id, "TXN", "T0200", *[_time(movement.at)] * 2),
        *("DR" if minor < 0 else "CR", abs(minor), currency, "CR", 0, currency, "", ""),
    ]
