"""Refunds that somebody made at the provider without the desk."""

from datetime import datetime

from refunds.domain.errors import Conflict
from refunds.domain.evidence import Status
from refunds.domain.payment import Payment
from refunds.domain.rows import ProviderRefund

ADOPTED = "adopted"  # It was announced as an outside refund, and proved to be one of the desk's.
WITHDRAWN = "withdrawn"  # It was announced, and proved to be no refund at all.


def is_outside(row: ProviderRefund) -> bool:
    return row.refund_id is None and not row.overruled


def is_booked_unasked(row: ProviderRefund, *, books_begin: datetime) -> bool:
    """The merchant's own books are taken to hold what is older, so that waits for people."""
    return is_outside(row) and row.created_at >= books_begin


def may_be_ours(payment: Payment, row: ProviderRefund) -> bool:
    """A report can lack the markers, so its row may be a refund of ours whose reply was lost."""
    alike = any(refund.money == row.money for refund in payment.unseen_in_doubt())
    return alike and not row.marker and row.is_only_in_reports


def state_to_announce(row: ProviderRefund, *, announced: str) -> str | None:
    """None if readers know how it stands, or need not."""
    if is_outside(row):
        state = row.status
    elif announced:
        state = ADOPTED if row.refund_id else WITHDRAWN
    else:
        return None
    return None if state == announced else state


def why_not_acceptable(row: ProviderRefund) -> Conflict | None:
    if not is_outside(row):
        return Conflict("wrong_state", "It has proved to be one of the desk's own refunds.")
    if row.status == Status.FAILED:
        return Conflict("wrong_state", "It failed, so there is nothing to book.")
    return None
