"""Adyen's settlement details report."""

from datetime import timedelta

from refunds.providers.reports import Entry, Format, Kind, Movement, filled, identifier, unsigned
from refunds.spreadsheets.reading import Layout, Row

_DEBIT, _CREDIT = "Gross Debit (GC)", "Gross Credit (GC)"
_KINDS = {
    "refunded": (Kind.REFUND, _DEBIT),
    "refundedreversed": (Kind.RETURN, _CREDIT),
    "refundfailed": (Kind.RETURN, _CREDIT),
    "refundnotcleared": (Kind.CREDIT, _CREDIT),
}


class AdyenSettlement(Format):
    label = "Adyen settlement details report"
    download_hint = "Settlement details"
    layout = Layout(
        required=[
            "Type",
            "Psp Reference",
            "Modification Reference",
            "Creation Date",
            "TimeZone",
            "Gross Currency",
            _DEBIT,
            _CREDIT,
        ],
        optional=["Merchant Account", "Modification Merchant Reference"],
    )
    date_columns = ("Creation Date",)
    amount_columns = (_DEBIT, _CREDIT)
    booking_lag = timedelta(days=3)
    marker_column = "Modification Merchant Reference"

    def read(self, row: Row) -> Entry:
        label = filled(row, "Type")
        merchant = row["Merchant Account"]
        if merchant and self.merchant and merchant.casefold() != self.merchant.casefold():
            raise row.error(
                f"It belongs to the merchant account {merchant[:80]!r}, not to {self.merchant!r}."
            )
        at = self.in_zone(row, self.moment(row["Creation Date"]), row["TimeZone"])
        if label.lower() not in _KINDS:
            return Entry(row.line, at, None)
        kind, side = _KINDS[label.lower()]
        other_side = _CREDIT if side == _DEBIT else _DEBIT
        money = self.amount(row[side] or "0", row["Gross Currency"])
        if not money.minor:
            kind, money = Kind.UNCLEAR, self.amount(row[other_side], row["Gross Currency"])
        refund_id = filled(row, "Modification Reference")
        movement = Movement(
            kind=kind,
            # Rows have no id. The day stands in for the time, whose seconds a spreadsheet drops.
            identity=f"{label.lower()}:{refund_id}:{at.date()}",
            refund_id=refund_id,
            payment_id=identifier(row, "Psp Reference"),
            marker=row["Modification Merchant Reference"],
            money=unsigned(money),
            label=label,
        )
        return Entry(row.line, at, movement)
