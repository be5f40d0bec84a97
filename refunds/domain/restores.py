"""A restored database is behind its providers and its own people. What may it still do?"""

from datetime import datetime, timedelta

from refunds.domain import skew
from refunds.domain.balance import balance_of, tries_at
from refunds.domain.cases import STILL_OWED
from refunds.domain.payment import Payment
from refunds.domain.rows import Account, AccountSettings, Capabilities, Refund
from refunds.domain.states import REPLACEABLE, State

IN_THE_BACKUP = (
    "The database was restored. Since the backup, this may have been stopped or paid another way."
)
REQUESTED_AGAIN = (
    "It was requested after a restore, and may repeat one that was stopped or paid another way."
)
CAME_BACK = "It came back after a restore. Since the backup, it may have been paid another way."


def wait_ends_at(
    account: Account, settings: AccountSettings, capabilities: Capabilities
) -> datetime | None:
    """A sweep or report that reaches this moment shows all that the lost database sent."""
    if account.restored_at is None:
        return None
    seconds = settings.quiet_period_seconds + capabilities.report_lag_seconds
    return skew.quiet_from(account, account.restored_at) + timedelta(seconds=seconds)


def has_caught_up(account: Account, *, until: datetime) -> bool:
    return account.caught_up_to is not None and account.caught_up_to >= until


def is_unsettled(payment: Payment, refund: Refund) -> bool:
    """Whether this generation could lead to a send, a replay, a replacement or paying the rest."""
    if not _has_ended(refund):
        return True
    return payment.generations_of(refund)[-1] is refund and any(
        not case.closed_at and case.kind in STILL_OWED for case in payment.cases_of(refund)
    )


def is_paid(payment: Payment, refund: Refund) -> bool:
    """This generation has ended and its reference is paid in full, so it needs no release."""
    has_succeeded = any(r.state == State.SUCCEEDED for r in payment.generations_of(refund))
    return _has_ended(refund) and has_succeeded and balance_of(payment, refund).outstanding <= 0


def _has_ended(refund: Refund) -> bool:
    return refund.state == State.SUCCEEDED or refund.state in REPLACEABLE


def request_needs_release(
    payment: Payment, refund: Refund, *, was_lost: bool, was_released: bool
) -> bool:
    """`was_lost`: the database that the restore replaced knew more of this reference."""
    may_be_a_repeat = payment.account.restored_at is not None or was_lost
    return may_be_a_repeat and not was_released and not is_paid(payment, refund)


def why_held(payment: Payment, refund: Refund) -> str | None:
    for each in tries_at(payment, refund):
        if each.restore_hold:
            name = "it" if each.folded_reference == refund.folded_reference else each.reference
            return f"An approver must release {name} first. {each.restore_hold}"
    return None


def is_copy(*, same_object_ids: bool, same_inodes: bool, same_change_time: bool) -> bool:
    """Loading a dump gives a database new object ids. Copying files is harder to tell.

    A copy of a file has a new inode and a new change time. Either alone proves nothing: some file
    systems number inodes afresh at each mount, and a change of owner moves the change time.
    """
    return not same_object_ids or not (same_inodes or same_change_time)
