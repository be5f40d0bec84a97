"""Bringing the stored accounts into line with config.toml."""

from itertools import islice
from typing import Any

import orjson

from refunds import configuration
from refunds.domain.errors import InvalidInput
from refunds.domain.states import State
from refunds.models import Account, AuditEntry, Refund, SystemTrail
from refunds.transitions.commit import commit
from refunds.transitions.unit import Unit

_CONFIG_TRAIL = "config:desk"


def register_configured_accounts() -> None:
    """Give each account in the config its row, and put any change of config on the record."""
    config = configuration.current()
    # Secrets come out as stars. Floats become text, which reads back exactly.
    shown = _flatten(orjson.loads(config.model_dump_json(serialize_as_any=True)))

    def step(unit: Unit) -> None:
        unit.lock(SystemTrail, _CONFIG_TRAIL, create=True)
        for name, settings in config.accounts.items():
            defaults = {
                "provider": settings.provider,
                "mode": settings.mode,
                "created_at": unit.now,
            }
            Account.objects.get_or_create(name=name, defaults=defaults)
        for name in Account.objects.order_by("pk").values_list("pk", flat=True):
            _follow_config(unit.lock_account(name))
        last = AuditEntry.objects.filter(subject=_CONFIG_TRAIL).order_by("number").last()
        before = last.after if last else {}
        if before != shown:
            changed = {key: value for key, value in before.items() if shown.get(key) != value}
            unit.audit(_CONFIG_TRAIL, "config_changed", before=changed, after=shown)

    watched = Account.objects.filter(mode="watch").values_list("pk", flat=True)
    watched_before = set(watched.all())
    commit(step)
    # No worker takes up a watched account's approved refunds, so their cases are derived here.
    unsent = Refund.objects.filter(account__in=watched_before ^ set(watched), state=State.APPROVED)
    ids = unsent.values_list("pk", flat=True).iterator()
    while some := list(islice(ids, 500)):
        commit(lambda unit: unit.lock_refunds(some))


def _follow_config(account: Account) -> None:
    settings = configuration.current().accounts.get(account.name)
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
