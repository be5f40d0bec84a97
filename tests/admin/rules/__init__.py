"""Who may open what. Each module here has `RULES`: a rule for each URL name of its pages."""

from collections.abc import Callable
from dataclasses import dataclass

EVERYONE = "requester approver operator auditor admin"
BACK_OFFICE = "approver operator auditor admin"


@dataclass(frozen=True)
class Rule:
    roles: str  # Separated by spaces.
    methods: str = "GET"
    arguments: Callable = lambda world: {}
    redirected: str = ""  # Roles that are sent to another page.
