from django.core.management.base import CommandError

from reconciliation.alerts import channels
from refunds import configuration
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Send a test alert to each channel in config.toml."
    prepares_database = False

    def handle(self, **_: object) -> None:
        senders = channels.configured()
        if not senders:
            raise CommandError("config.toml has neither [alerts.email] nor [alerts.webhook].")
        link = configuration.current().link("/")
        part = channels.Part("a test alert", ["Alerts reach you here. Nothing needs doing."], link)
        failures = []
        for name, send in senders.items():
            try:
                send([part])
                self.stdout.write(f"{name}: sent")
            except channels.Undelivered as failure:
                failures.append(f"{name}: {failure}")
        if failures:
            raise CommandError("\n".join(failures))
