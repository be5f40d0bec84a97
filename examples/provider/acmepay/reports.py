"""AcmePay's settlement report."""

from datetime import timedelta

from refunds.providers.reports import Entry, Format, Kind, Movement, filled, unsigned
from refunds.spreadsheets.reading import Layout, Row

KINDS = {"refund": Kind.REFUND, "return": Kind.RETURN}


class AcmeSettlement(Format):
    label = "AcmePay settlement report"
    download_hint = "Settlement report"
    layout = Layout(
        required=["booked_at", "movement", "refund", "payment", "reference", "amount", "currency"]
    )
    date_columns = ("booked_at",)
    amount_columns = ("amount",)
    marker_column = "reference"
    booking_lag = timedelta(hours=1)

    def read(self, row: Row) -> Entry:
        at, label = self.in_zone(row, self.moment(row["booked_at"]), "UTC"), filled(row, "movement")
        if label not in KINDS:
            return Entry(row.line, at, None)
        movement = Movement(
            kind=KINDS[label],
            identity=f"{label}:{filled(row, 'refund')}",
            refund_id=filled(row, "refund"),
            payment_id=filled(row, "payment"),
            marker=row["reference"],
            money=unsigned(self.amount(row["amount"], row["currency"])),
            label=label,
        )
        return Entry(row.line, at, movement)
