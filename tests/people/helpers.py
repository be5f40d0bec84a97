from io import StringIO
from unittest.mock import patch

from django.core.management import call_command

from refunds.models import AuditEntry
from refunds.project.management.base import DeskCommand


def run(*arguments):
    output = StringIO()
    with patch.object(DeskCommand, "prepares_database", False):  # It is prepared, and this is slow.
        call_command(*arguments, stdout=output)
    return output.getvalue().splitlines()


def actions(name="maria"):
    entries = AuditEntry.objects.filter(subject=f"user:{name}").order_by("number")
    return list(entries.values_list("action", flat=True))


def is_in(client):
    return client.get("/account/").status_code == 200
