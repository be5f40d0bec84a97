"""PayPal's settlement report, and its activity download in English."""

import re
from datetime import timedelta

from refunds.domain.identity import stem_of
from refunds.domain.money import EXPONENTS, Money, parse_currency
from refunds.providers.reports import Entry, Format, Kind, Movement, filled, identifier, unsigned
from refunds.spreadsheets.reading import Layout, Row, TableError

_REFUND_CODE = "T1107"
_FOOTERS = {"SF", "SC", "RF", "RC", "FF"}
_OPEN_SCALE = {"JPY", "HUF", "TWD"}  # PayPal does not say whether these are in hundredths.
_STATUSES = {"completed": Kind.REFUND, "pending": Kind.PENDING}


class PayPalSettlement(Format):
    label = "PayPal settlement report"
    download_hint = "Settlement report"
    layout = Layout(
        required=[
            "CH",
            "Transaction ID",
            "Transaction Event Code",
            "Transaction Initiation Date",
            "Transaction Debit or Credit",
            "Gross Transaction Amount",
            "Gross Transaction Currency",
        ],
        optional=[
            "Transaction Completion Date",
            "PayPal Reference ID",
            "Custom Field",
            "Invoice ID",
        ],
    )
    date_columns = ("Transaction Initiation Date", "Transaction Completion Date")
    booking_lag = timedelta(days=1)
    marker_column = "Custom Field"
    lists_returns = False

    _section_rows = 0
    _ended = False

    def read(self, row: Row) -> Entry | None:
        row_type = filled(row, "CH").upper()
        self._ended = row_type in _FOOTERS
        if row_type == "SC":
            self._check_count(row)
        if row_type in _FOOTERS or row_type in {"RH", "FH", "SH"}:
            return None
        if row_type != "SB":
            raise row.error(f"The row type {row_type[:20]!r} is not one of PayPal's.")
        self._section_rows += 1
        when = row["Transaction Completion Date"] or row["Transaction Initiation Date"]
        at = self.in_zone(row, self.moment(when))
        if filled(row, "Transaction Event Code").upper() != _REFUND_CODE:
            return Entry(row.line, at, None)
        is_debit = row["Transaction Debit or Credit"].upper() == "DR"
        money, other_scale = self._gross(row)
        movement = _movement(
            row,
            kind=Kind.REFUND if is_debit else Kind.CREDIT,
            payment_id=identifier(row, "PayPal Reference ID"),
            markers=(row["Custom Field"], row["Invoice ID"]),
            money=money,
            label=_REFUND_CODE if is_debit else f"{_REFUND_CODE} credit",
            other_scale=other_scale,
        )
        return Entry(row.line, at, movement)

    def check_end(self) -> None:
        if not self._ended:
            raise TableError("The report ends without its totals, so it is cut off.")
        for cells in self.table.title:
            if len(cells) >= 3 and cells[0].strip().upper() == "SH":
                start, end = self.moment(cells[1]), self.moment(cells[2])
                if start.tzinfo and end.tzinfo and start <= end:
                    self.period = (start, end)

    def _check_count(self, row: Row) -> None:
        stated = next((cell.strip() for cell in row.cells if cell.strip().isdecimal()), "")
        if stated and stated.lstrip("0") != str(self._section_rows).lstrip("0"):
            raise row.error(
                f"The report counts {stated[:20]} rows and holds {self._section_rows}. "
                "Use the whole file."
            )
        self._section_rows = 0

    def _gross(self, row: Row) -> tuple[Money, int | None]:
        currency = parse_currency(row["Gross Transaction Currency"])
        text = row["Gross Transaction Amount"]
        if not re.fullmatch("[0-9]{1,13}", text):
            raise row.error(f"The amount {text[:40]!r} is not digits alone, as PayPal writes it.")
        if currency not in _OPEN_SCALE:
            return Money(int(text), currency), None
        as_whole_units = int(text) * 10 ** EXPONENTS[currency]
        if int(text) % 100:
            return Money(as_whole_units, currency), None
        return Money(as_whole_units // 100, currency), as_whole_units


class PayPalActivity(Format):
    label = "PayPal activity download"
    download_hint = "activity download"
    layout = Layout(
        required=["Date", "Type", "Status", "Currency", "Gross", "Transaction ID"],
        optional=["Time", "TimeZone", "Reference Txn ID", "Invoice Number", "Custom Number"],
    )
    date_columns = ("Date",)
    amount_columns = ("Gross",)
    booking_lag = timedelta(days=1)
    marker_column = "Custom Number"
    lists_returns = False

    def read(self, row: Row) -> Entry:
        label = filled(row, "Type")
        at = self.in_zone(row, self.moment(f"{row['Date']} {row['Time']}".strip()), row["TimeZone"])
        if label.lower() not in {"payment refund", "refund"}:
            return Entry(row.line, at, None)
        money = self.amount(row["Gross"], row["Currency"])
        status = filled(row, "Status")
        kinds = _STATUSES if money.minor < 0 else {"completed": Kind.CREDIT}
        movement = _movement(
            row,
            kind=kinds.get(status.lower(), Kind.UNCLEAR),
            payment_id=identifier(row, "Reference Txn ID"),
            markers=(row["Custom Number"], row["Invoice Number"]),
            money=unsigned(money),
            label=f"{label}, {status}",
        )
        return Entry(row.line, at, movement)


def _movement(
    row: Row,
    *,
    kind: Kind,
    payment_id: str,
    markers: tuple[str, str],
    money: Money,
    label: str,
    other_scale: int | None = None,
) -> Movement:
    refund_id = filled(row, "Transaction ID")
    return Movement(
        kind=kind,
        identity=f"{kind}:{refund_id}",  # The same in both formats.
        refund_id=refund_id,
        payment_id=payment_id,
        marker=next(filter(stem_of, markers), markers[0]),
        money=money,
        label=label,
        other_scale_minor=other_scale,
    )
