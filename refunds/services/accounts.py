"""Pausing and resuming an account, also after a restore."""

from collections.abc import Collection
from datetime import datetime

from django.db import connection, transaction

from refunds import clock
from refunds.clients import adapter_for, capabilities_of
from refunds.domain import rights
from refunds.domain.decisions import is_second_person
from refunds.domain.errors import Conflict
from refunds.domain.restores import has_caught_up, wait_ends_at
from refunds.domain.text import clean_text
from refunds.models import Account, Refund, User
from refunds.queries.stopped_accounts import awaiting_recheck, ready_to_send
from refunds.services import restores
from refunds.store import circuit_breaker
from refunds.store.commit import BOOKS_LOCK, commit
from refunds.store.payment_aggregate import settings_of
from refunds.store.unit_of_work import UnitOfWork


def pause_account(*, name: str, actor: User, reason: str = "") -> Account:
    rights.PAUSE.require(actor)
    reason = clean_text(reason, field="reason")

    def step(unit: UnitOfWork) -> Account:
        circuit_breaker.pause(unit, name, reason=reason, actor=actor)
        return unit.account(name)

    return commit(step)


def resume_account(*, name: str, actor: User) -> Account:
    """Ends a pause, and tries a failing account now. A fault stays until it is seen to be over."""
    rights.RESUME.require(actor)
    restores.void_releases_of_former_approvers(name)
    known = Account.objects.filter(pk=name, is_configured=True).first()
    failure = adapter_for(name).check_credentials() if known and known.trouble else None

    def step(unit: UnitOfWork) -> Account:
        account = unit.lock_account(name)
        if why := why_not_resumable(account):
            raise Conflict("restore_wait", why)
        if account.paused or account.trouble:
            _resume(unit, account, actor, "resumed")
        if failure:
            account.trouble_detail = failure
        else:
            account.read_trouble, account.failed_reads = "", 0
            # A read says nothing of sends. If a refund waits, it goes first and shows that.
            if not ready_to_send(name).exists():
                circuit_breaker.note_recovery(unit, name)
        return account

    return _wake_refunds(commit(step))


def end_restore_wait(*, name: str, actor: User) -> Account:
    """Resume before the quiet period is over. The first call proposes; another person's does it."""
    rights.END_RESTORE_WAIT.require(actor)
    restores.void_releases_of_former_approvers(name)

    def step(unit: UnitOfWork) -> Account:
        account = unit.lock_account(name)
        if account.restored_at is None:
            raise Conflict("wrong_state", "This account is not waiting after a restore.")
        if not has_caught_up(account, until=account.restored_at):
            message = f"First {_how_to_catch_up(account)} must cover the time since the backup."
            raise Conflict("restore_wait", message)
        if is_second_person(actor, account.early_resume_by_id):
            _resume(unit, account, actor, "resumed_early")
        elif account.early_resume_by_id is None:
            account.early_resume_by_id = actor.pk
            unit.audit(f"account:{name}", "early_resume_proposed", actor=actor)
        return account

    return _wake_refunds(commit(step))


def why_not_resumable(account: Account) -> str | None:
    quiet_ends_at = restore_quiet_ends_at(account)
    if quiet_ends_at is None or has_caught_up(account, until=quiet_ends_at):
        return None
    return (
        f"The database was restored, and a refund that it never knew could appear until "
        f"{clock.spell(quiet_ends_at)}. After that, {_how_to_catch_up(account)} must cover the "
        f"time since the backup."
    )


def restore_quiet_ends_at(account: Account) -> datetime | None:
    return wait_ends_at(account, settings_of(account), capabilities_of(account.provider))


def pause_after_restore(
    *,
    backup_taken_at: datetime,
    reason: str = "The database was restored from a backup.",
    unchanged: Collection[str] = (),
) -> None:
    """Pause every account, and hold each unsettled reference. `unchanged` goes to the holds."""

    def step(unit: UnitOfWork) -> None:
        for name in Account.objects.order_by("pk").values_list("pk", flat=True):
            account = unit.lock_account(name)
            circuit_breaker.pause(unit, name, reason=reason)
            # A backup made during an earlier wait is as far behind as that one was.
            behind_since = min(backup_taken_at, account.backup_taken_at or backup_taken_at)
            account.restored_at, account.backup_taken_at = unit.now, behind_since
            account.last_restored_at = unit.now
            account.caught_up_to = account.early_resume_by_id = None
            unit.audit(f"account:{name}", "restored", after={"backup": behind_since.isoformat()})

    with transaction.atomic(), connection.cursor() as cursor:
        # With no other commit under way, no request can slip between the pause and the holds.
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [BOOKS_LOCK])
        commit(step)
        restores.hold_unsettled(unchanged=unchanged)


def note_coverage(*, name: str, since: datetime, until: datetime) -> None:
    """A sweep or a report has brought in every refund that the provider made in this time."""

    def step(unit: UnitOfWork) -> None:
        account = unit.lock_account(name)
        if account.backup_taken_at and since <= account.backup_taken_at:
            reached = min(until, unit.now)  # It may have been read off a clock that ran ahead.
            account.caught_up_to = max(reached, account.caught_up_to or reached)

    commit(step)


def _resume(unit: UnitOfWork, account: Account, actor: User, action: str) -> None:
    unit.audit(f"account:{account.name}", action, actor=actor)
    account.paused_at, account.paused_by, account.pause_reason = None, "", ""
    account.restored_at = account.backup_taken_at = account.caught_up_to = None
    account.early_resume_by_id = account.probe_at = account.calm_until = None
    unit.wake.add(account.name)


def _wake_refunds(account: Account) -> Account:
    """A refund that is locked is being looked at already."""
    if not account.paused:
        now = clock.now()
        with transaction.atomic():
            waiting = awaiting_recheck(account.name, now=now)
            free = waiting.select_for_update(skip_locked=True, no_key=True)
            Refund.objects.filter(pk__in=free.values("pk")).update(next_action_at=now)
    return account


def _how_to_catch_up(account: Account) -> str:
    return "a sweep" if capabilities_of(account.provider).has_lookup else "a settlement report"
