"""A restored database is behind its providers and its own people. What may it still do?"""

from datetime import datetime, timedelta

from refunds.domain.states import REPLACEABLE, State

IN_THE_BACKUP = (
    "The database was restored. Since the backup, this may have been stopped or paid another way."
)
REQUESTED_AGAIN = (
    "It was requested after a restore, and may repeat one that was stopped or paid another way."
)
CAME_BACK = "It came back after a restore. Since the backup, it may have been paid another way."


def wait_ends_at(
    restored_at: datetime, *, quiet_period_seconds: float, report_lag_seconds: float
) -> datetime:
    """A sweep or report that reaches this moment shows all that the lost database sent."""
    return restored_at + timedelta(seconds=quiet_period_seconds + report_lag_seconds)


def is_unsettled(state: str, *, is_newest: bool, is_still_owed: bool) -> bool:
    """Whether this generation could lead to a send, a replay or a replacement."""
    if state in REPLACEABLE:
        return is_newest and is_still_owed
    return state != State.SUCCEEDED


def request_needs_release(*, is_waiting: bool, was_lost: bool, was_released: bool) -> bool:
    """`was_lost`: the database that the restore replaced knew more of this reference."""
    return (is_waiting or was_lost) and not was_released


def is_copy(*, same_object_ids: bool, same_inodes: bool, same_change_time: bool) -> bool:
    """Loading a dump gives a database new object ids. Copying files is harder to tell.

    A copy of a file has a new inode and a new change time. Either alone proves nothing: some file
    systems number inodes afresh at each mount, and a change of owner moves the change time.
    """
    return not same_object_ids or not (same_inodes or same_change_time)
