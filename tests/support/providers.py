from refunds.providers.registry import adapter_class, provider_names

# A simulation's seed picks its provider by position, so these four keep their places.
_FIRST = ["stripe", "fragment", "adyen", "paypal"]
ADAPTERS = {name: adapter_class(name) for name in [*_FIRST, *provider_names()]}
