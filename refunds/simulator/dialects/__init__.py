"""The registry: each module or package here, but `base`, is a provider and names its DIALECT."""

import importlib
import pkgutil

from refunds.simulator.dialects.base import Dialect


def dialect_names() -> list[str]:
    return sorted(each.name for each in pkgutil.iter_modules(__path__) if each.name != "base")


def dialect_class(provider: str) -> type[Dialect]:
    if provider not in (names := dialect_names()):
        raise ValueError(f"The simulator has no provider {provider!r}. It has {', '.join(names)}.")
    found: type[Dialect] = importlib.import_module(f"{__name__}.{provider}").DIALECT
    return found
