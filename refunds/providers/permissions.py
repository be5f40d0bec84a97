"""What the desk needs a provider's credentials to allow, so that `check_accounts` can try it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Permission:
    """Give `read`, or else `why_untried`."""

    name: str  # What it allows, and the provider's name for it: "list disputes (dispute_read)".
    read: Callable[[], object] | None = None  # Moves no money. Raises CallFailed or Unreadable.
    why_untried: str = ""
