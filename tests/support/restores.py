"""A restore without the file: the database goes back to a savepoint, and the provider does not."""

from django.db import transaction

from refunds.models import Account
from refunds.queries.restores import awaiting_release
from refunds.services import accounts, restores


def forget(desk, act=lambda: None):
    taken_at = desk.clock.now()
    backup = transaction.savepoint()
    act()
    transaction.savepoint_rollback(backup)
    accounts.pause_after_restore(backup_taken_at=taken_at)


def end_the_wait(desk):
    """As a sweep or report that finds nothing would."""
    account = Account.objects.get(pk=desk.account)
    wait = accounts.restore_quiet_ends_at(account) - desk.clock.now()
    now = desk.clock.advance(seconds=max(wait.total_seconds(), 0) + 1)
    accounts.note_coverage(name=account.name, since=account.backup_taken_at, until=now)
    accounts.resume_account(name=account.name, actor=desk.cast.operator)


def release_all(desk, actor=None):
    ids = list(awaiting_release().values_list("pk", flat=True))
    return restores.release_references(refund_ids=ids, actor=actor or desk.cast.approver)
