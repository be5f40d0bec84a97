"""PayPal's reports whose first field says what each row is, and what all its reports share."""

import re
from abc import abstractmethod
from collections import defaultdict
from datetime import timedelta
from functools import cached_property

from refunds.domain.identity import stem_of
from refunds.domain.money import EXPONENTS, Money
from refunds.providers.reports import NO_FIGURE, Entry, Format, Kind, Movement, filled, identifier
from refunds.spreadsheets.reading import Layout, Row, TableError

REFUND_CODE = "T1107"
CONVERSION_CODES = "T02"
# T11 holds the reversals, of which these are documented as something else. T99 is "other".
_OTHER_CODES = re.compile("T(?!11|99)[0-9]{4}|T110[1-689]|T111[013-9]")
_FOOTERS = {"SF", "SC", "RF", "RC", "FF"}
_OPEN_SCALE = {"JPY", "HUF", "TWD"}  # PayPal does not say whether these are in hundredths.
_STATUSES = {"S": Kind.REFUND, "P": Kind.PENDING, "D": Kind.FAILED}


def may_be_refund(code: str) -> bool:
    return not _OTHER_CODES.fullmatch(code)


class PayPalFormat(Format):
    booking_lag = timedelta(days=1)
    lists_returns = False

    reference_column: str
    invoice_column: str

    @abstractmethod
    def converted(self, row: Row) -> Money | None:
        """What the balance lost, if this row is one side of a conversion."""

    def movement(
        self,
        row: Row,
        *,
        kind: Kind,
        label: str,
        money: Money,
        fee: Money | None,
        settled: Money | None,
        other_scale: int | None = None,
    ) -> Movement:
        refund_id = filled(row, "Transaction ID")
        markers = (row[self.marker_column], row[self.invoice_column])
        # A conversion is two rows. The one in another currency is the refund's real cost.
        for side in self._conversions.get(refund_id, ()):
            if side.currency != money.currency and (side.minor < 0) == (kind == Kind.CREDIT):
                settled = side
        return Movement(
            kind=kind,
            identity=f"{kind}:{refund_id}",  # The same in every format.
            refund_id=refund_id,
            payment_id=identifier(row, self.reference_column),
            marker=next(filter(stem_of, markers), markers[0]),
            money=money,
            label=label,
            other_scale_minor=other_scale,
            fee=fee,
            settled=settled if kind in (Kind.REFUND, Kind.CREDIT) else None,
        )

    @cached_property
    def _conversions(self) -> dict[str, list[Money]]:
        """By the transaction that they belong to, which may be above or below them."""
        sides = defaultdict(list)
        for row in self.rescan():
            if not row.looks_cut_off and (
                side := self.converted(row)
            ):  # The main pass names a cut.
                sides[row[self.reference_column]].append(side)
        return sides


class PayPalSettlement(PayPalFormat):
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
            *("Transaction Completion Date", "PayPal Reference ID", "Custom Field", "Invoice ID"),
            *("Fee Debit or Credit", "Fee Amount", "Fee Currency"),
        ],
    )
    date_columns = ("Transaction Initiation Date", "Transaction Completion Date")
    marker_column = "Custom Field"
    reference_column, invoice_column = "PayPal Reference ID", "Invoice ID"

    _section_rows = 0
    _ended = False

    def read(self, row: Row) -> Entry | None:
        row_type = row.unchecked("CH").upper()  # Totals may have more cells than the header.
        self._ended = row_type in _FOOTERS
        if row_type == "SC":
            self._check_count(row)
        if row_type in _FOOTERS or row_type in {"RH", "FH", "SH"}:
            return None
        if filled(row, "CH").upper() != "SB":
            raise row.error(f"The row type {row_type[:20]!r} is not one of PayPal's.")
        self._section_rows += 1
        when = row["Transaction Completion Date"] or row["Transaction Initiation Date"]
        at = self.in_zone(row, self.moment(when))
        code = filled(row, "Transaction Event Code").upper()
        if not may_be_refund(code):
            return Entry(row.line, at, None)
        is_debit, status = _is_debit(row), self.status(row)
        kinds = _STATUSES if is_debit else {"S": Kind.CREDIT}
        label = code if is_debit else f"{code} credit"
        money, other_scale = _gross(row)
        fee, lost = _fee(row), _lost(row, "Transaction Debit or Credit", *_GROSS)
        if lost and fee and fee.currency == lost.currency:
            lost = Money(lost.minor + fee.minor, lost.currency)
        movement = self.movement(
            row,
            kind=kinds.get(status, Kind.UNCLEAR) if code == REFUND_CODE else Kind.UNCLEAR,
            label=label if status == "S" else f"{label}, status {status}",
            money=money,
            fee=fee,
            settled=lost,
            other_scale=other_scale,
        )
        return Entry(row.line, at, movement)

    def status(self, row: Row) -> str:
        return "S"  # This report lists only what has settled.

    def converted(self, row: Row) -> Money | None:
        if row.unchecked("Transaction Event Code").upper().startswith(CONVERSION_CODES):
            return _lost(row, "Transaction Debit or Credit", *_GROSS)
        return None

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


class PayPalDetail(PayPalSettlement):
    label = "PayPal Transaction Detail Report"
    download_hint = ""
    layout = Layout(
        required=[*PayPalSettlement.layout.required, "Transactional Status"],
        optional=PayPalSettlement.layout.optional,
        aliases={"Transaction Status": "Transactional Status"},
    )

    def status(self, row: Row) -> str:
        return filled(row, "Transactional Status").upper()


_GROSS = ("Gross Transaction Amount", "Gross Transaction Currency")
_DIGITS = re.compile("[0-9]{1,13}")


def _is_debit(row: Row) -> bool:
    return row["Transaction Debit or Credit"].upper() == "DR"


def _gross(row: Row) -> tuple[Money, int | None]:
    number, currency = _digits(row, _GROSS[0]), _currency(row, _GROSS[1])
    if currency not in _OPEN_SCALE:
        return Money(number, currency), None
    as_whole_units = number * 10 ** EXPONENTS[currency]
    if number % 100:
        return Money(as_whole_units, currency), None
    return Money(as_whole_units // 100, currency), as_whole_units


def _fee(row: Row) -> Money | None:
    currency = "Fee Currency" if row["Fee Currency"] else _GROSS[1]
    return _lost(row, "Fee Debit or Credit", "Fee Amount", currency)


def _lost(row: Row, side: str, amount: str, currency: str) -> Money | None:
    """None also where the scale is open: nothing would show a wrong guess."""
    if row[amount] in NO_FIGURE or (code := _currency(row, currency)) in _OPEN_SCALE:
        return None
    minor, direction = _digits(row, amount), row[side].upper()
    if minor and direction not in ("DR", "CR"):
        raise row.error(f"The {side} is {row[side][:20]!r}, and must be DR or CR.")
    return Money(minor if direction == "DR" else -minor, code)


def _digits(row: Row, column: str) -> int:
    if not _DIGITS.fullmatch(text := row[column]):
        raise row.error(f"The {column} {text[:40]!r} is not digits alone, as PayPal writes it.")
    return int(text)


def _currency(row: Row, column: str) -> str:
    if (code := row[column].upper()) not in EXPONENTS:
        raise row.error(f"The {column} {code[:20]!r} is not an ISO 4217 code, such as USD.")
    return code
