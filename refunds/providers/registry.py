"""The installed providers, by the name that config.toml uses. Each is imported on first use."""

from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points

from refunds.domain.errors import InvalidInput
from refunds.providers.base import Adapter

_ENTRY_POINTS = entry_points(group="refund_desk.providers")
_REQUIRED = ("capabilities", "settings_class", "request_id_header")


class ProviderUnavailable(InvalidInput):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__("bad_config", f"The provider {name!r} {problem}.")


@cache
def adapter_class(name: str) -> type[Adapter]:
    found = _ENTRY_POINTS.select(name=name)
    packages = " and ".join(sorted(each.dist.name for each in found if each.dist))
    if not found:
        raise ProviderUnavailable(name, "is not installed")
    if len(found) > 1:
        raise ProviderUnavailable(name, f"comes from both {packages}. Uninstall one")
    try:
        adapter = found[name].load()
    except Exception as error:
        raise ProviderUnavailable(name, f"from {packages} cannot be loaded: {error!r}") from error
    if not (isinstance(adapter, type) and issubclass(adapter, Adapter)):
        raise ProviderUnavailable(name, f"from {packages} is not a subclass of Adapter")
    lacking = [each for each in _REQUIRED if not hasattr(adapter, each)]
    if lacking := lacking + sorted(adapter.__abstractmethods__):
        raise ProviderUnavailable(name, f"from {packages} lacks {', '.join(lacking)}")
    return adapter


def provider_names() -> list[str]:
    return sorted(_ENTRY_POINTS.names)


def working_adapters() -> dict[str, type[Adapter]]:
    """Imports them all. A broken one is left out: only an account that uses it is an error."""
    adapters = {}
    for name in provider_names():
        with suppress(ProviderUnavailable):
            adapters[name] = adapter_class(name)
    return adapters
