"""Plain rows for the rules, with no database. Any keyword sets a field."""

from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace
from uuid import UUID

from refunds import models
from refunds.config.account import AccountSettings
from refunds.domain.payment import BasePayment
from refunds.providers.base import Capabilities

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
_numbers = count(1)


def refund(state="approved", amount_minor=1000, **fields):
    """Like every row here, an unsaved model, so that its defaults are the real ones."""
    number = next(_numbers)
    reference = fields.get("reference", f"ref-{number}")
    defaults = {
        "id": UUID(int=number),
        "reference": reference,
        "folded_reference": reference.casefold(),
        "generation": 1,
        "key": f"key{number}-1",
        "currency": "USD",
        "created_at": NOW,
        "state_since": NOW,
        "is_owed": state not in ("awaiting_approval", "rejected", "cancelled"),
    }
    return models.Refund(state=state, amount_minor=amount_minor, **defaults | fields)


def provider_refund(of=None, status="succeeded", **fields):
    """`of` is the refund whose key it carries. Without one, it was made outside the desk."""
    number = next(_numbers)
    defaults = {
        "id": UUID(int=number),
        "provider_id": f"re_{number}",
        "refund_id": of.id if of else None,
        "marker": of.key if of else "",
        "amount_minor": of.amount_minor if of else 1000,
        "currency": "USD",
        "has_succeeded": status == "succeeded",
        **dict.fromkeys(["created_at", "changed_at", "learned_at"], NOW),
    }
    return models.ProviderRefund(status=status, **defaults | fields)


def adjustment(of, kind="waived", **fields):
    defaults = {"amount_minor": of.amount_minor, "currency": "USD", "confirmed_at": NOW}
    return models.Adjustment(refund_id=of.id, kind=kind, **defaults | fields)


def case(kind, **fields):
    return models.Case(kind=kind, **{"id": UUID(int=next(_numbers)), "opened_at": NOW} | fields)


class Account(SimpleNamespace):
    """Plain, since the model's `may_send` reads the running config."""

    def __init__(self, **fields):
        stored = {f.attname: f.get_default() for f in models.Account._meta.concrete_fields}
        super().__init__(**stored | {"name": "shop", "mode": "sole", "may_send": True} | fields)

    is_watched = False
    paused = models.Account.paused
    trouble = models.Account.trouble


class Payment(BasePayment):
    """Of 100.00 USD, read just now. `account`, `settings` and `capabilities` are dicts."""

    settings = capabilities = tiers = adjustments = None
    rules = ()

    def __init__(self, *rows, account=(), settings=(), capabilities=(), tiers=(), **record):
        self.tiers = tiers
        self.account = Account(**dict(account))
        self.settings = AccountSettings.model_construct(
            **{"provider": "acme", "base_url": "https://acme.test", **dict(settings)}
        )
        able = {"label": "Acme", "has_lookup": True, "documents_key_retention": True}
        self.capabilities = Capabilities(
            **{**able, "replay_window_seconds": 3600, **dict(capabilities)}
        )
        read = {"provider_id": "pay_1", "captured_minor": 10000, "currency": "USD", "read_at": NOW}
        self.record = models.Payment(**read | record)
        self.refunds = [row for row in rows if isinstance(row, models.Refund)]
        self.provider_refunds = [row for row in rows if isinstance(row, models.ProviderRefund)]
        self.adjustments = [row for row in rows if isinstance(row, models.Adjustment)]
        self.cases = [row for row in rows if isinstance(row, models.Case)]
