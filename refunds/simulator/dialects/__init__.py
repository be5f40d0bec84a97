"""The installed dialects, by their provider's name. Each is imported on first use."""

from importlib.metadata import entry_points

from refunds.simulator.dialects.base import Dialect

_ENTRY_POINTS = entry_points(group="refund_desk.dialects")


def dialect_names() -> list[str]:
    return sorted(_ENTRY_POINTS.names)


def dialect_class(provider: str) -> type[Dialect]:
    found = _ENTRY_POINTS.select(name=provider)
    if not found:
        names = ", ".join(dialect_names())
        raise ValueError(f"The simulator has no provider {provider!r}. It has {names}.")
    if len(found) > 1:
        raise ValueError(f"More than one installed package has a dialect {provider!r}.")
    dialect: type[Dialect] = found[provider].load()
    return dialect
