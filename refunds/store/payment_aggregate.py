"""The domain's payment, made of stored rows and the running config."""

from dataclasses import dataclass, field

from refunds import configuration
from refunds.clients import capabilities_of
from refunds.config.account import AccountSettings
from refunds.domain.payment import BasePayment
from refunds.domain.rows import Tier
from refunds.models import Account, Case, Payment, ProviderRefund, Refund
from refunds.providers.base import Capabilities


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

    @property
    def settings(self) -> AccountSettings:
        return settings_of(self.account)

    @property
    def capabilities(self) -> Capabilities:
        return capabilities_of(self.account.provider)

    @property
    def tiers(self) -> tuple[Tier, ...]:
        return configuration.current().approval.policy


def payment_of(refund: Refund) -> PaymentAggregate:
    """The payment to look at, with no lock, holding this very `refund` object."""
    payment = refund.payment
    siblings = payment.refunds.order_by("pk")
    return PaymentAggregate(
        refund.account,
        payment,
        [refund if each.pk == refund.pk else each for each in siblings],
        list(payment.provider_refunds.order_by("pk")),
        list(payment.cases.order_by("pk")),
    )
