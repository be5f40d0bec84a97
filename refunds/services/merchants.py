"""Asks each provider whose credentials these are, before the account does any work."""

from collections.abc import Callable
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

from django.db import connection

from refunds import clients, clock
from refunds.domain.evidence import FailedLookup
from refunds.domain.merchants import Merchant, why_merchant_is_wrong, why_new_name, why_second_name
from refunds.domain.states import LIVE
from refunds.models import Account
from refunds.providers.base import Adapter
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

RETRY_AFTER = timedelta(minutes=1)
MERCHANTS_LOCK = int.from_bytes(b"mrch")
# Credentials change only with a restart, so one answer serves an adapter for its life (None).
_ask_again_at: WeakKeyDictionary[Adapter, datetime | None] = WeakKeyDictionary()


def is_check_due(name: str) -> bool:
    now = clock.now()
    due_at = _ask_again_at.get(clients.adapter_for(name), now)
    return due_at is not None and not now < due_at <= now + RETRY_AFTER


def check_merchant(
    name: str, commit: Callable[[Callable[[UnitOfWork], None]], None] = commit
) -> None:
    """Stops the account if it is another merchant's now, or a second name for one."""
    if not is_check_due(name):
        return
    adapter, now = clients.adapter_for(name), clock.now()
    answer = adapter.identify(now=now)
    has_failed = isinstance(answer, FailedLookup)
    commit(lambda unit: _record(unit, name, answer))
    _ask_again_at[adapter] = now + RETRY_AFTER if has_failed else None


def find_problem(account: Account, merchant: Merchant) -> str | None:
    """Changes nothing, so that `check_accounts` can try a config before it is in use."""
    wrong = why_merchant_is_wrong(
        known=account.merchant, shown=str(merchant), has_records=_has_records(account, merchant)
    )
    if wrong:
        return wrong
    first = _names_of(account, str(merchant))[0]
    if first != account.name:
        return why_second_name(merchant=str(merchant), first_name=first)
    if former := _former_name(account, str(merchant)):
        return why_new_name(merchant=str(merchant), former_name=former, name=account.name)
    return None


def _former_name(account: Account, merchant: str) -> str | None:
    """None once this one has sent a refund, since two accounts with records cannot be merged."""
    gone = Account.objects.filter(provider=account.provider, merchant=merchant, is_configured=False)
    for other in gone.filter(created_at__lte=account.created_at).exclude(pk=account.name):
        if other.refund_set.exists() and not account.refund_set.exclude(attempts_made=0).exists():
            return other.name
    return None


def _record(unit: UnitOfWork, name: str, answer: Merchant | FailedLookup | None) -> None:
    # One at a time for each provider, so that two names for one merchant cannot pass each other.
    with connection.cursor() as cursor:
        provider = unit.account(name).provider
        cursor.execute("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [MERCHANTS_LOCK, provider])
    account = unit.lock_account(name)
    account.is_merchant_confirmed = isinstance(answer, Merchant)
    if not isinstance(answer, Merchant):
        if answer is None:  # A key that may not say is judged by the payments that it finds.
            _set_problem(unit, account, "")
        return
    merchant = str(answer)
    if account.merchant != merchant and not _has_records(account, answer):
        before, after = {"merchant": account.merchant}, {"merchant": merchant}
        unit.audit(f"account:{name}", "merchant_learned", before=before, after=after)
        account.merchant, account.merchant_since = merchant, unit.now
    _set_problem(unit, account, find_problem(account, answer) or "")
    if not account.merchant_problem:
        for later in _names_of(account, merchant)[1:]:
            problem = why_second_name(merchant=merchant, first_name=name)
            _set_problem(unit, unit.lock_account(later), problem)


def _set_problem(unit: UnitOfWork, account: Account, problem: str) -> None:
    if problem != account.merchant_problem:
        unit.audit(f"account:{account.name}", "merchant_checked", after={"problem": problem})
        account.merchant_problem = problem
        unit.wake.add(account.name)


def _names_of(account: Account, merchant: str) -> list[str]:
    """The name that keeps the merchant comes first: one that sends, and then the oldest."""
    others = Account.objects.filter(
        provider=account.provider, merchant=merchant, is_configured=True
    ).exclude(pk=account.name)
    ranked = sorted([account, *others], key=lambda a: (a.mode == "watch", a.created_at, a.name))
    return [each.name for each in ranked]


def _has_records(account: Account, shown: Merchant) -> bool:
    """Of another merchant than `shown`. Asked only then, since it can read a whole table."""
    if account.merchant in ("", str(shown)):
        return False
    since = account.merchant_since
    return (
        account.payment_set.filter(read_at__gte=since).exists()
        or account.providerrefund_set.filter(learned_at__gte=since).exists()
        or account.refund_set.filter(first_sent_at__gte=since, state__in=LIVE).exists()
    )
