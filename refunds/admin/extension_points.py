"""Where other pages add to the approvals page."""

from collections.abc import Callable
from typing import Any

from refunds.models import User

APPROVAL_CONTEXT: list[Callable[[User], dict[str, Any]]] = []
