"""The domain's payment, made of stored rows and the running config."""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Prefetch

from refunds import configuration
from refunds.clients import capabilities_of
from refunds.config.account import AccountSettings
from refunds.domain.approval_rules import Rule
from refunds.domain.payment import BasePayment
from refunds.domain.rows import Tier
from refunds.models import Account, Adjustment, Case, Payment, ProviderRefund, Refund
from refunds.providers.base import Capabilities
from refunds.store import links


def settings_of(account: Account) -> AccountSettings:
    """Defaults stand in for an account that has left the config, so its cases can be worked."""
    return configuration.current().accounts.get(account.name) or AccountSettings.model_construct(
        provider=account.provider, base_url=""
    )


@dataclass(eq=False)
class PaymentAggregate(BasePayment[Refund, ProviderRefund]):
    account: Account
    record: Payment
    refunds: list[Refund] = field(default_factory=list)
    provider_refunds: list[ProviderRefund] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)

    _adjustments: list[Adjustment] | None = field(default=None, init=False)

    @property
    def adjustments(self) -> list[Adjustment]:
        """Read when first needed, and only if there are any."""
        if self._adjustments is None:
            ids = [refund.pk for refund in self.refunds if refund.has_adjustments]
            rows = Adjustment.objects.filter(refund__in=ids).order_by("pk") if ids else ()
            self._adjustments = list(rows)
        return self._adjustments

    @property
    def settings(self) -> AccountSettings:
        return settings_of(self.account)

    @property
    def capabilities(self) -> Capabilities:
        return capabilities_of(self.account.provider)

    @property
    def tiers(self) -> tuple[Tier, ...]:
        return configuration.current().approval.policy

    @property
    def rules(self) -> tuple[Rule, ...]:
        return configuration.current().approval.all_rules


def payment_of(refund: Refund) -> PaymentAggregate:
    """The payment to look at, with no lock, holding this very `refund` object."""
    payment = refund.payment
    siblings = payment.refunds.order_by("pk")
    found = PaymentAggregate(
        refund.account,
        payment,
        [refund if each.pk == refund.pk else each for each in siblings],
        list(payment.provider_refunds.order_by("pk")),
        list(payment.cases.order_by("pk")),
    )
    _add_linked({payment.pk: found})
    return found


def read_payments(pks: Collection[UUID]) -> dict[UUID, PaymentAggregate]:
    """Many payments to look at, with no lock, in a fixed number of queries."""
    found = _read(pks)
    _add_linked(found)
    return found


def _add_linked(found: dict[UUID, PaymentAggregate]) -> None:
    if stems := links.stems_to_follow(found.values()):
        found |= _read([pk for pk in links.payments_with(stems) if pk not in found])
        links.link(found.values())


def _read(pks: Collection[UUID]) -> dict[UUID, PaymentAggregate]:
    tables = {"refunds": Refund, "provider_refunds": ProviderRefund, "cases": Case}
    in_order = [
        Prefetch(name, model._default_manager.order_by("pk")) for name, model in tables.items()
    ]
    records = Payment.objects.filter(pk__in=pks).select_related("account")
    return {
        record.pk: PaymentAggregate(
            record.account, record, **{name: list(getattr(record, name).all()) for name in tables}
        )
        for record in records.prefetch_related(*in_order)
    }
