"""Bringing the stored accounts into line with config.toml."""

from functools import partial
from typing import Any

import orjson
from django.db.models import Max, Q, QuerySet
from more_itertools import chunked

from refunds import configuration
from refunds.domain.cases import STILL_OWED
from refunds.domain.errors import InvalidInput
from refunds.domain.states import UNRESOLVED, UNSENT, State
from refunds.models import Account, AuditEntry, Case, Refund, SystemTrail
from refunds.queries import workers
from refunds.queries.account_names import former_names
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

_CONFIG_TRAIL = "config:desk"


def register_configured_accounts() -> None:
    """For `serve` and `worker`: follow the config, and put any change of it on the record."""
    shown = _own_config()

    def step(unit: UnitOfWork) -> bool:
        unit.lock(SystemTrail, _CONFIG_TRAIL, create=True)
        _refuse_former_names()
        _add_new(unit)
        for name in Account.objects.order_by("pk").values_list("pk", flat=True):
            _follow_config(unit.lock_account(name))
        before = _recorded_config()
        if before != shown:
            changed = {key: value for key, value in before.items() if shown.get(key) != value}
            unit.audit(_CONFIG_TRAIL, "config_changed", before=changed, after=shown)
        differing = before.items() ^ shown.items()
        return any(key.startswith(("approval.rules", "approval.limits")) for key, _ in differing)

    watched = Account.objects.filter(mode="watch").values_list("pk", flat=True)
    watched_before = set(watched.all())
    if commit(step):
        refresh_concerns()
    # No worker takes up a watched account's approved refunds, so their cases are derived here.
    unsent = Refund.objects.filter(account__in=watched_before ^ set(watched), state=State.APPROVED)
    _derive_again(unsent)


def add_new_accounts() -> None:
    """For any other command, whose config may be older than the running desk's."""

    def step(unit: UnitOfWork) -> None:
        for account in _add_new(unit):
            after = {"provider": account.provider, "mode": account.mode}
            unit.audit(f"account:{account.name}", "added", after=after)

    commit(step)


def refuse_other_config() -> None:
    """For a command that records refunds, which its config must not put in the wrong books."""
    _refuse_former_names()
    configured = configuration.current().accounts
    for account in Account.objects.filter(pk__in=configured):
        if account.provider != configured[account.name].provider:
            raise InvalidInput(
                "bad_config",
                f"config.toml, accounts.{account.name}.provider: the desk has this account at "
                f"{account.provider}. Only a start of `serve` or `worker` can change that.",
            )
    own, recorded = _own_config(), _recorded_config()
    if not recorded or not workers.is_any_running():
        return
    for key in sorted(own.keys() | recorded.keys()):
        table, _, rest = key.partition(".")
        name, _, setting = rest.partition(".")
        in_both = all(f"accounts.{name}.provider" in each for each in (own, recorded))
        names_a_ledger_account = in_both and (
            setting.endswith("_account") or setting.startswith("method_accounts.")
        )
        is_of_books = table in ("time_zone", "ledger_posting") or names_a_ledger_account
        if is_of_books and own.get(key) != recorded.get(key):
            raise InvalidInput(
                "bad_config",
                f"config.toml, {key}: the running desk has another value, and keeps its books by "
                "that. Use the desk's config, or restart the desk with this one.",
            )


def _own_config() -> dict[str, str]:
    # Secrets come out as stars. Floats become text, which reads back exactly.
    return _flatten(orjson.loads(configuration.current().model_dump_json(serialize_as_any=True)))


def _recorded_config() -> dict[str, str]:
    last = AuditEntry.objects.filter(subject=_CONFIG_TRAIL).order_by("number").last()
    return last.after if last else {}


def _add_new(unit: UnitOfWork) -> list[Account]:
    taken = {*Account.objects.values_list("pk", flat=True), *former_names()}
    shared = _restore_to_share()
    return [
        Account.objects.create(
            name=name, provider=settings.provider, mode=settings.mode, created_at=unit.now, **shared
        )
        for name, settings in configuration.current().accounts.items()
        if name not in taken
    ]


def _restore_to_share() -> dict[str, Any]:
    """An account that is new to a restored database may not have been new to the lost one."""
    waiting = Account.objects.filter(is_configured=True, restored_at__isnull=False)
    fields = ("restored_at", "backup_taken_at", "paused_at", "paused_by", "pause_reason")
    wait: dict[str, Any] = dict(waiting.values(*fields).order_by("backup_taken_at").first() or {})
    return wait | Account.objects.aggregate(last_restored_at=Max("last_restored_at"))


def refresh_concerns() -> None:
    """After an upgrade or a change of rules, so that approvers see what applies now."""
    _derive_again(Refund.objects.filter(state=State.AWAITING_APPROVAL))


def _derive_again(refunds: QuerySet[Refund]) -> None:
    """Any commit on a refund derives its concerns, holds and cases."""
    for some in chunked(list(refunds.values_list("pk", flat=True)), 500):
        commit(partial(UnitOfWork.lock_refunds, refund_ids=some))


def _refuse_former_names() -> None:
    for former, current in former_names().items():
        if former in configuration.current().accounts:
            raise InvalidInput(
                "bad_config",
                f"config.toml, accounts.{former}: this account was renamed to {current}. Call its "
                "section that. Callers may still use the old name, so no other account can.",
            )


def _refuse_stranding(account: Account) -> None:
    owed = Case.objects.filter(account=account, kind__in=STILL_OWED, closed_at=None)
    is_open = Q(state__in=UNSENT | UNRESOLVED) | Q(pk__in=owed.values("refund"))
    if count := account.refund_set.filter(is_open).count():
        raise InvalidInput(
            "bad_config",
            f"config.toml has no [accounts.{account.name}], which has {count:,} open "
            f"{'refund' if count == 1 else 'refunds'}. If you renamed it, run: refund-desk "
            f"rename_account {account.name} NEW_NAME. Otherwise put it back until its refunds "
            'have ended; with mode = "watch" it sends none.',
        )
    # Where the merchant is known, `merchants.find_problem` tells whether it was renamed.
    unused = Account.objects.filter(
        pk__in=configuration.current().accounts,
        provider=account.provider,
        created_at__gte=account.created_at,
        refund=None,
    )
    if not account.merchant and account.refund_set.exists() and (new := unused.first()):
        raise InvalidInput(
            "bad_config",
            f"config.toml has no [accounts.{account.name}], and {new} may be the same merchant. If "
            f"so, run: refund-desk rename_account {account.name} {new}. Otherwise put it back "
            f"until {new} has a refund of its own.",
        )


def _follow_config(account: Account) -> None:
    settings = configuration.current().accounts.get(account.name)
    if settings is None and account.is_configured:
        _refuse_stranding(account)
    account.is_configured = settings is not None
    if settings is None:
        return
    if settings.provider != account.provider and account.payment_set.exists():
        raise InvalidInput(
            "bad_config",
            f"config.toml, accounts.{account.name}.provider: this account has records at "
            f"{account.provider}. Give the new account another name.",
        )
    account.provider, account.mode = settings.provider, settings.mode


def _flatten(value: Any, path: str = "") -> dict[str, str]:
    if not isinstance(value, dict | list):
        # An address can carry a secret in its path, as a chat webhook's does.
        text = "/".join(str(value).split("/")[:3]) if "://" in str(value) else str(value)
        return {} if value is None else {path[1:]: text}
    items = value.items() if isinstance(value, dict) else enumerate(value, start=1)
    return {k: v for key, item in items for k, v in _flatten(item, f"{path}.{key}").items()}
