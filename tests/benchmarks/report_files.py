"""A month of invented transactions, written in each provider's format."""

import csv
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import openpyxl

START = datetime(2026, 3, 1, tzinfo=UTC)
MONTH = timedelta(days=30)


class Transaction(NamedTuple):
    at: datetime
    id: str
    payment: str
    minor: int
    currency: str
    is_refund: bool
    is_known: bool  # Nine refunds in ten.
    key: str  # A third of those are the desk's own.

    @property
    def amount(self):
        return decimal(self.minor)


def decimal(minor):
    return f"{minor // 100}.{minor % 100:02}"


def transactions(seed, rows, *, refunds):
    """`refunds` is their share of the rows. One transaction in a hundred is in euros."""
    draw = random.Random(seed)
    for number in range(rows):
        is_refund = draw.random() < refunds
        is_known = is_refund and draw.random() < 0.9
        yield Transaction(
            at=START + timedelta(seconds=MONTH.total_seconds() * number // rows),
            id=f"{'re' if is_refund else 'ch'}_{draw.getrandbits(96):024x}",
            payment=f"pi_{draw.getrandbits(96):024x}",
            minor=100 + int(draw.lognormvariate(8.3, 1.2)),
            currency="EUR" if draw.random() < 0.01 else "USD",
            is_refund=is_refund,
            is_known=is_known,
            key=f"{draw.getrandbits(128):032x}-1" if is_known and draw.random() < 1 / 3 else "",
        )


def stripe(transactions):
    """The balance is in dollars, so each refund in euros has its exchange booked."""
    yield (
        *("balance_transaction_id", "created_utc", "currency", "gross", "fee", "net"),
        *("reporting_category", "source_id", "payment_intent_id", "customer_facing_amount"),
        *("customer_facing_currency", "refund_metadata[refund_desk_key]"),
    )
    for each in transactions:
        gross = each.minor * 109 // 100 if each.currency == "EUR" else each.minor
        sign, fee, kind = ("-", 0, "refund") if each.is_refund else ("", 30 + gross // 34, "charge")
        yield (
            *(f"txn_{each.id[:2:-1]}", f"{each.at:%Y-%m-%d %H:%M:%S}", "usd"),
            *(sign + decimal(gross), decimal(fee), sign + decimal(gross - fee)),
            *(kind, each.id, each.payment, sign + each.amount, each.currency.lower(), each.key),
        )


def adyen(transactions):
    """Each refund has a fee, which is booked."""
    yield (
        *("Merchant Account", "Psp Reference", "Creation Date", "TimeZone", "Type"),
        *("Modification Reference", "Gross Currency", "Gross Debit (GC)", "Gross Credit (GC)"),
        *("Net Currency", "Net Debit (NC)", "Net Credit (NC)", "Commission (NC)"),
        *("Modification Merchant Reference", "Batch Number"),
    )
    for each in transactions:
        if each.is_refund:
            kind, gross, net = "Refunded", (each.amount, ""), (decimal(each.minor + 12), "")
        else:
            kind, gross, net = "Settled", ("", each.amount), ("", decimal(each.minor - 12))
        yield (
            *("Shop", each.payment, f"{each.at:%Y-%m-%d %H:%M:%S}", "GMT", kind, each.id),
            *(each.currency, *gross, each.currency, *net, "0.12", each.key, each.at.day),
        )


def paypal_settlement(transactions):
    yield (
        *("CH", "Transaction ID", "PayPal Reference ID", "Transaction Event Code"),
        *("Transaction Initiation Date", "Transaction Completion Date"),
        *("Transaction Debit or Credit", "Gross Transaction Amount", "Gross Transaction Currency"),
        *("Fee Debit or Credit", "Fee Amount", "Custom Field"),
    )
    count = 0
    for each in transactions:
        count, when = count + 1, f"{each.at:%Y/%m/%d %H:%M:%S %z}"
        code, side, fee = ("T1107", "DR", 0) if each.is_refund else ("T0006", "CR", 49)
        gross = (side, each.minor, each.currency)
        yield ("SB", each.id, each.payment, code, when, when, *gross, "DR", fee, each.key)
    yield ("SC", count)


def paypal_activity(transactions):
    """With the month first, so that only the rest of the file settles the early days."""
    yield (
        *("Date", "Time", "TimeZone", "Type", "Status", "Currency", "Gross", "Fee", "Net"),
        *("Transaction ID", "Reference Txn ID", "Custom Number"),
    )
    for each in transactions:
        if each.is_refund:
            kind, amounts = "Payment Refund", (f"-{each.amount}", "0.00", f"-{each.amount}")
        else:
            kind, amounts = "Website Payment", (each.amount, "-0.49", decimal(each.minor - 49))
        yield (
            *(f"{each.at:%m/%d/%Y}", f"{each.at:%H:%M:%S}", "GMT", kind, "Completed"),
            *(each.currency, *amounts, each.id, each.payment if each.is_refund else "", each.key),
        )


def write(path, rows):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in rows:
        sheet.append(row)
    workbook.save(path)
