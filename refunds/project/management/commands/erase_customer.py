from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from refunds.operations import erasure
from refunds.operations.users import COMMAND_LINE
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Erase a customer's name, email and metadata. A preview unless --commit."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("customer", help="a name, an email address or the provider's id")
        parser.add_argument("--commit", action="store_true", help="erase, for good")

    def handle(self, *args: Any, **options: Any) -> None:
        payments = erasure.find_customer(text=options["customer"], actor=COMMAND_LINE)
        if not payments:
            raise CommandError("No payment or refund names that customer.")
        for payment in payments:
            self.stdout.write(f"{payment.account_id} {payment.provider_id} {payment.customer!r}")
            for refund in payment.refunds.all():
                self.stdout.write(f"  {refund.reference} {refund.customer!r}")
        if options["commit"]:
            erasure.erase_customer(payment_ids=[each.pk for each in payments], actor=COMMAND_LINE)
            self.stdout.write("The customer is erased from these.")
        else:
            self.stdout.write(
                "Nothing is erased yet. Add --commit to erase the customer from these."
            )
