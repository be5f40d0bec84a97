"""Adyen's settlement details report."""

import re
from datetime import UTC, timedelta

from refunds.domain.money import Money
from refunds.providers.reports import (
    Entry,
    Format,
    Kind,
    Movement,
    RefusedFormat,
    filled,
    identifier,
    negated,
    rate,
    unsigned,
)
from refunds.spreadsheets.reading import Layout, Row

_DEBIT, _CREDIT = "Gross Debit (GC)", "Gross Credit (GC)"
_NET_DEBIT, _NET_CREDIT = "Net Debit (NC)", "Net Credit (NC)"
_COMMISSION = "Commission (NC)"
_FEE_PARTS = ("Markup (NC)", "Scheme Fees (NC)", "Interchange (NC)")
_KINDS = {
    "refunded": (Kind.REFUND, _DEBIT),
    "refundedexternally": (Kind.REFUND, _DEBIT),
    "refundedexternallywithinfo": (Kind.REFUND, _DEBIT),
    "refundedinstallment": (Kind.REFUND, _DEBIT),
    "refundedreversed": (Kind.RETURN, _CREDIT),
    "refundfailed": (Kind.RETURN, _CREDIT),
    "refundnotcleared": (Kind.NOT_CLEARED, _CREDIT),
}
# How the other types that name a payment begin.
_OTHER_TYPES = re.compile(
    "settle|capture|(second)?chargeback|fee|payment(cost|fee)|misccosts|paidout|merchantpay"
    "|depositcorrection|invoicededuction|balancetransfer|reserveadjustment|manualcorrected"
)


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
        optional=[
            *("Merchant Account", "Modification Merchant Reference", "Batch Number"),
            *("Booking Date", "Booking Date TimeZone", "Exchange Rate"),
            *("Net Currency", _NET_DEBIT, _NET_CREDIT, _COMMISSION, *_FEE_PARTS),
        ],
    )
    date_columns = ("Creation Date", "Booking Date")
    amount_columns = (_DEBIT, _CREDIT, _NET_DEBIT, _NET_CREDIT, _COMMISSION, *_FEE_PARTS)
    booking_lag = timedelta(days=3)
    marker_column = "Modification Merchant Reference"

    def read(self, row: Row) -> Entry:
        label = filled(row, "Type")
        merchant = row["Merchant Account"]
        if merchant and self.merchant and merchant.casefold() != self.merchant.casefold():
            raise row.error(
                f"It belongs to the merchant account {merchant[:80]!r}, not to {self.merchant!r}."
            )
        # Adyen describes Creation Date as the payment's, so Booking Date dates the row if it can.
        at = created_at = self.in_zone(row, self.moment(row["Creation Date"]), row["TimeZone"])
        if booked := row["Booking Date"]:
            zone = row["Booking Date TimeZone"] or row["TimeZone"]
            at = self.in_zone(row, self.moment(booked), zone)
        type_ = label.lower().replace(" ", "")
        if "refund" not in type_ and (_OTHER_TYPES.match(type_) or not row["Psp Reference"]):
            return Entry(row.line, at, None)
        if type_ not in _KINDS and not (
            row["Modification Reference"] and (row[_DEBIT] or row[_CREDIT])
        ):
            raise row.error(
                f"The type {label[:80]!r} is not known, and may be a refund. "
                "Ask Adyen what it is, and remove the line if it is none."
            )
        kind, side = _KINDS.get(type_, (Kind.UNCLEAR, _DEBIT))
        other_side = _CREDIT if side == _DEBIT else _DEBIT
        money = self.amount(row[side] or "0", row["Gross Currency"])
        if not money.minor:
            kind, money = Kind.UNCLEAR, self.amount(row[other_side], row["Gross Currency"])
        refund_id = filled(row, "Modification Reference")
        batch = identifier(row, "Batch Number").removesuffix(".0")  # Some tools save 12 as 12.0.
        movement = Movement(
            kind=kind,
            # Rows have no id. The day stands in for the time, whose seconds a spreadsheet drops.
            identity=f"{type_}:{refund_id}:{created_at.astimezone(UTC).date()}:{batch}",
            created_at=created_at,
            refund_id=refund_id,
            payment_id=identifier(row, "Psp Reference"),
            marker=row["Modification Merchant Reference"],
            money=unsigned(money),
            # The adapter's `repairable_failures` knows it by this spelling.
            label="RefundFailed" if type_ == "refundfailed" else label,
            is_instalment=type_ == "refundedinstallment",
            settled=self._settled(row),
            fee=self._net(row, _COMMISSION) or self._fee_in_parts(row),
            exchange_rate=rate(row, "Exchange Rate"),
            payout=batch,
        )
        return Entry(row.line, at, movement)

    def _net(self, row: Row, column: str) -> Money | None:
        return self.figure(row, column, row["Net Currency"])

    def _settled(self, row: Row) -> Money | None:
        debit, credit = self._net(row, _NET_DEBIT), self._net(row, _NET_CREDIT)
        return debit if credit is None or (debit and debit.minor) else negated(credit)

    def _fee_in_parts(self, row: Row) -> Money | None:
        parts = [part for column in _FEE_PARTS if (part := self._net(row, column))]
        return Money(sum(part.minor for part in parts), parts[0].currency) if parts else None


class AdyenAccounting(RefusedFormat):
    label = "Adyen payment accounting report"
    layout = Layout(
        required=["Record Type", "Psp Reference", "Booking Date"],
        optional=["Merchant Account", "TimeZone", "Main Currency", "Main Amount"],
    )
    refusal = (
        "This is Adyen's payment accounting report, which the desk does not read. "
        "Download the Settlement details report."
    )
