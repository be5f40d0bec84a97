"""Every provider, by the name that config.toml uses."""

from refunds.providers.adyen.adapter import AdyenAdapter
from refunds.providers.base import Adapter
from refunds.providers.fragment.adapter import FragmentAdapter
from refunds.providers.paypal.adapter import PayPalAdapter
from refunds.providers.stripe.adapter import StripeAdapter

ADAPTERS: dict[str, type[Adapter]] = {
    adapter.name: adapter
    for adapter in (StripeAdapter, FragmentAdapter, AdyenAdapter, PayPalAdapter)
}
