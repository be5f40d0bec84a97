"""Stripe's itemised balance change from activity."""

from datetime import timedelta

from refunds.providers.reports import Entry, Format, Kind, Movement, filled, identifier, unsigned
from refunds.spreadsheets.reading import Layout, Row

_MARKER = "refund_metadata[refund_desk_key]"
_KINDS = {"refund": Kind.REFUND, "refund_failure": Kind.RETURN}


class StripeBalance(Format):
    label = "Stripe balance report"
    download_hint = (
        "Balance change from activity, itemised, with all columns "
        "and the refund metadata refund_desk_key"
    )
    layout = Layout(
        required=[
            "balance_transaction_id",
            "reporting_category",
            "source_id",
            "customer_facing_amount",
            "customer_facing_currency",
        ],
        optional=[
            "created_utc",
            "created",
            "currency",
            "gross",
            "payment_intent_id",
            "charge_id",
            _MARKER,
        ],
    )
    date_columns = ("created_utc", "created")
    amount_columns = ("customer_facing_amount", "gross")
    booking_lag = timedelta(hours=1)
    marker_column = _MARKER
    lists_pending = True

    def read(self, row: Row) -> Entry:
        category = filled(row, "reporting_category").lower().replace(" ", "_")
        if created := row["created_utc"]:
            at = self.in_zone(row, self.moment(created), "UTC")
        elif created := row["created"]:
            at = self.in_zone(row, self.moment(created))
        else:
            raise row.error("It has no date. The report needs the column created_utc.")
        if category not in _KINDS:
            return Entry(row.line, at, None)
        if amount := row["customer_facing_amount"]:
            money = self.amount(amount, row["customer_facing_currency"])
        else:
            money = self.amount(row["gross"], row["currency"])
        # A charge is the payment's canonical id only where the file shows it to have no intent.
        payment_id = identifier(row, "payment_intent_id")
        if not payment_id and "payment_intent_id" in self.table.positions:
            payment_id = identifier(row, "charge_id")
        movement = Movement(
            kind=_KINDS[category],
            identity=filled(row, "balance_transaction_id"),
            refund_id=filled(row, "source_id"),
            payment_id=payment_id,
            marker=row[_MARKER],
            money=unsigned(money),
            label=category,
        )
        return Entry(row.line, at, movement)
