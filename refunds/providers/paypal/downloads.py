"""PayPal's activity download and monthly statement, in the account's language."""

import re
import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo

from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.providers.paypal import report_words as words
from refunds.providers.paypal.reports import (
    CONVERSION_CODES,
    REFUND_CODE,
    PayPalFormat,
    may_be_refund,
)
from refunds.providers.reports import Entry, Kind, filled, negated, unsigned
from refunds.spreadsheets.dates import Order
from refunds.spreadsheets.reading import Layout, Row

_CODE = "Transaction Event Code"
_STATUSES = {"Completed": Kind.REFUND, "Pending": Kind.PENDING, "Denied": Kind.FAILED}


def _layout(*own: str) -> Layout:
    required = ["Date", *own, "Currency", "Gross", "Transaction ID"]
    optional = ["Time", "TimeZone", "Fee", "Net", "Reference Txn ID"]
    optional += ["Invoice Number", "Custom Number", _CODE]
    aliases = {word: name for word, name in words.IN_ENGLISH.items() if name in required + optional}
    return Layout(required, optional, aliases)


def _folded(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).lower().split())


def _in_english(word: str) -> str:
    return words.IN_ENGLISH.get(_folded(word), word)


class PayPalActivity(PayPalFormat):
    label = "PayPal activity download"
    download_hint = "activity download"
    layout = _layout("Type", "Status")
    date_columns = ("Date",)
    amount_columns = ("Gross", "Fee", "Net")
    marker_column = "Custom Number"
    reference_column, invoice_column = "Reference Txn ID", "Invoice Number"

    type_column = "Type"

    def read(self, row: Row) -> Entry:
        type_, code, at = filled(row, self.type_column), row[_CODE].upper(), self._time(row)
        is_refund = code == REFUND_CODE if code else _in_english(type_) == "Payment Refund"
        if not (is_refund or (may_be_refund(code) if code else self._may_be_refund(row, type_))):
            return Entry(row.line, at, None)
        currency, status = row["Currency"], self.status(row)
        money = self.amount(row["Gross"], currency)
        kinds = _STATUSES if money.minor < 0 else {"Completed": Kind.CREDIT}
        fee, net = self.figure(row, "Fee", currency), self.figure(row, "Net", currency)
        if fee and not net:
            net = Money(money.minor + fee.minor, money.currency)
        movement = self.movement(
            row,
            kind=kinds.get(_in_english(status), Kind.UNCLEAR) if is_refund else Kind.UNCLEAR,
            label=f"{type_}, {status}",
            money=unsigned(money),
            fee=negated(fee),
            settled=negated(net),
        )
        return Entry(row.line, at, movement)

    def status(self, row: Row) -> str:
        return filled(row, "Status")

    def converted(self, row: Row) -> Money | None:
        code, type_ = row[_CODE].upper(), row[self.type_column].lower()
        if code.startswith(CONVERSION_CODES) or re.search(words.CONVERSION, type_):
            return negated(self.figure(row, "Gross", row["Currency"]))
        return None

    def conventions(self) -> tuple[Order | None, str]:
        header = self.table.header[self.table.positions["Currency"]].strip().lower()
        return (None, "") if header == "currency" else ("day_first", ",")

    def _time(self, row: Row) -> datetime:
        moment, zone = self.moment(f"{row['Date']} {row['Time']}".strip()), row["TimeZone"]
        # Some downloads label winter times CEST too.
        if zone == "CEST" and not ZoneInfo("Europe/Berlin").dst(moment.replace(tzinfo=None)):
            zone = "CET"
        return self.in_zone(row, moment, zone)

    def _may_be_refund(self, row: Row, type_: str) -> bool:
        """A type that is not known as a refund's is set aside only for a reason."""
        name = _folded(type_)
        if re.search(words.LIKE_A_REFUND, name):
            return True
        if re.search(f"{words.NEVER_A_REFUND}|{words.CONVERSION}", name):
            return False
        if stem_of(row[self.marker_column]):
            return True
        is_payment, refers = re.search(words.PAYMENT, name), row[self.reference_column]
        if is_payment and not refers and self.reference_column in self.table.positions:
            return False  # A purchase refers to nothing, and a refund to its payment.
        gross = self.figure(row, "Gross", row["Currency"])
        if gross is None or gross.minor >= 0:  # A refund that comes back refers to the refund.
            return bool(gross and gross.minor and refers and not is_payment)
        return True


class PayPalStatement(PayPalActivity):
    label = "PayPal monthly statement"
    download_hint = ""
    layout = _layout("Description")
    type_column = "Description"

    def status(self, row: Row) -> str:
        return "Completed"  # A statement lists nothing that is pending.
