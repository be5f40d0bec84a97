from io import StringIO

from django.core.management import call_command

from refunds.models import AuditEntry


def run(*arguments):
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue().splitlines()


def actions(name="maria"):
    entries = AuditEntry.objects.filter(subject=f"user:{name}").order_by("number")
    return list(entries.values_list("action", flat=True))


def is_in(client):
    return client.get("/account/").status_code == 200
