"""Stripe's itemised balance and payout reports, and the Dashboard's balance history."""

from datetime import timedelta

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
from refunds.providers.stripe.objects import MARKER
from refunds.spreadsheets.reading import Layout, Row

MARKER_COLUMN = f"refund_metadata[{MARKER}]"
_KINDS = {"refund": Kind.REFUND, "payment_refund": Kind.REFUND, "refund_failure": Kind.RETURN}
# Reporting categories and balance transaction types that pay no customer.
_OTHER_TYPES = {
    *("charge", "charge_failure", "payment", "payment_failure_refund", "payment_reversal"),
    *("partial_capture_reversal", "payment_unreconciled", "unreconciled_customer_funds"),
    *("dispute", "dispute_reversal", "adjustment", "other_adjustment", "contribution"),
    *("fee", "stripe_fee", "stripe_fx_fee", "network_cost", "tax", "tax_fee", "tax_fund"),
    *("fee_credit_funding", "validation", "reserved_funds", "risk_reserved_funds"),
}
_OTHER_FAMILIES = (
    *("payout", "transfer", "topup", "advance", "anticipation", "application_fee", "climate"),
    *("connect", "platform_earning", "issuing", "obligation", "reserve", "inbound_transfer"),
    *("payment_network_reserve", "stripe_balance_payment", "currency_conversion"),
)
_SHARED_COLUMNS = (
    *("customer_facing_amount", "customer_facing_currency", "fee", "net", "exchange_rate"),
    *("payment_intent_id", "charge_id", "automatic_payout_id", MARKER_COLUMN),
)
_DOWNLOAD = "Download the report Balance change from activity, itemised, with all columns."


class StripeBalance(Format):
    label = "Stripe balance report"
    download_hint = (
        "Balance change from activity, itemised, with all columns "
        "and the refund metadata refund_desk_key"
    )
    layout = Layout(
        required=["balance_transaction_id", "reporting_category", "source_id"],
        optional=["created_utc", "created", "currency", "gross", *_SHARED_COLUMNS],
    )
    date_columns = ("created_utc", "created")
    amount_columns = ("customer_facing_amount", "gross", "Amount", "fee", "net")
    booking_lag = timedelta(hours=1)
    marker_column = MARKER_COLUMN
    lists_pending = True

    id_column, source_column, gross_column = "balance_transaction_id", "source_id", "gross"

    def read(self, row: Row) -> Entry:
        # Only the category tells a released authorisation from a refund, so it goes first.
        named_by = "Type" if row["Type"] and not row["reporting_category"] else "reporting_category"
        type_ = filled(row, named_by).lower().replace(" ", "_")
        if created := row["created_utc"]:
            at = self.in_zone(row, self.moment(created), "UTC")
        elif created := row["created"]:
            at = self.in_zone(row, self.moment(created))
        else:
            raise row.error("It has no date. The report needs the column created_utc.")
        if type_ in _OTHER_TYPES or type_.startswith(_OTHER_FAMILIES):
            return Entry(row.line, at, None)
        return Entry(row.line, at, self._movement(row, type_))

    def _movement(self, row: Row, type_: str) -> Movement:
        currency, gross = row["currency"], row[self.gross_column]
        if amount := row["customer_facing_amount"]:
            money = self.amount(amount, row["customer_facing_currency"])
        elif gross:
            money = self.amount(gross, currency)
        else:
            raise row.error("It has no amount. The report needs the columns gross and currency.")
        identity, kind = filled(row, self.id_column), _KINDS.get(type_, Kind.UNCLEAR)
        source = (identifier if kind == Kind.UNCLEAR else filled)(row, self.source_column)
        if source.startswith(("ch_", "py_")):  # Old exports name the charge, not the refund.
            kind, type_, source = Kind.UNCLEAR, f"{type_} of {source}", ""
        return Movement(
            kind=kind,
            identity=identity,
            refund_id=source or identity,
            payment_id=self._payment(row),
            marker=row[MARKER_COLUMN],
            money=unsigned(money),
            label=type_,
            may_be_converted=not amount,
            settled=negated(self.figure(row, "net", currency)),
            fee=self.figure(row, "fee", currency),
            exchange_rate=rate(row, "exchange_rate"),
            payout=identifier(row, "automatic_payout_id"),
        )

    def _payment(self, row: Row) -> str:
        intent = identifier(row, "payment_intent_id")
        if intent or "payment_intent_id" not in self.table.positions:
            return intent
        # A charge is the payment's canonical id only where the file shows it to have no intent.
        # A Connect transfer shows as such a py_ charge, and its reversal as a refund. With no
        # payment, the row can match a refund that the desk knows, but never be booked as a new one.
        charge = identifier(row, "charge_id")
        return "" if charge.startswith("py_") and not row[MARKER_COLUMN] else charge


class StripeHistory(StripeBalance):
    label = "Stripe balance history"
    download_hint = "the Dashboard's balance history"
    layout = Layout(
        required=["id", "Type", "Source", "Amount", "currency"],
        optional=["created_utc", "created", "reporting_category", *_SHARED_COLUMNS],
        aliases={
            "Created date (UTC)": "created_utc",
            "Transfer": "automatic_payout_id",
            "refund_desk_key (metadata)": MARKER_COLUMN,
        },
    )
    id_column, source_column, gross_column = "id", "Source", "Amount"

    def read(self, row: Row) -> Entry:
        if not filled(row, "id").startswith("txn_"):
            raise row.error(
                "Its id is not that of a balance transaction. Remove the line if it is a note or "
                "a total. Otherwise, download the report Balance change from activity, itemised."
            )
        return super().read(row)


class StripeList(RefusedFormat):
    label = "Stripe Dashboard's export of refunds, payments or payouts"
    layout = Layout(
        required=["id", "Amount", "Created (UTC)", "Currency", "Status"],
        aliases={"Created date (UTC)": "Created (UTC)"},
    )
    refusal = f"This is the {label}, which the desk does not read. {_DOWNLOAD}"
