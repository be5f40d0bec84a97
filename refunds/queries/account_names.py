"""The names that accounts had before they were renamed. The audit chain is the record of them."""

from refunds import configuration
from refunds.models import AuditEntry

NAMES_TRAIL = "config:account_names"


def former_names() -> dict[str, str]:
    """Each with the name that its account has now."""
    names: dict[str, str] = {}
    for entry in AuditEntry.objects.filter(subject=NAMES_TRAIL).order_by("number"):
        old, new = entry.before["name"], entry.after["name"]
        names = {name: new if now == old else now for name, now in names.items() if name != new}
        names[old] = new
    return names


def current_name(name: str) -> str:
    """For callers that still use a former name. Any other name comes back as it is."""
    return name if name in configuration.current().accounts else former_names().get(name, name)


def names_of(account: str) -> list[str]:
    """Every name that this account has had, beginning with its first."""
    names = [account]
    for entry in AuditEntry.objects.filter(subject=NAMES_TRAIL).order_by("-number"):
        if entry.after["name"] == names[0]:
            names.insert(0, entry.before["name"])
    return names
