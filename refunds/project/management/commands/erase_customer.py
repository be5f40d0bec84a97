from argparse import ArgumentParser
from functools import partial

from django.core.management.base import CommandError

from refunds.domain.customers import describe
from refunds.models import Payment
from refunds.project.management.base import DeskCommand
from refunds.services import erasure
from refunds.users.users import COMMAND_LINE


class Command(DeskCommand):
    help = "Erase a customer's name, email and metadata. A preview unless --commit."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("customer", help="a name, an email address or the provider's id")
        parser.add_argument("--commit", action="store_true", help="erase, for good")
        add_payments = partial(parser.add_argument, action="extend", nargs="+", metavar="PAYMENT")
        add_payments("--also", default=[], help="erase from these possible matches too")
        add_payments("--keep", default=[], help="leave these alone: a namesake's")

    def handle(
        self, *, customer: str, also: list[str], keep: list[str], commit: bool, **_: object
    ) -> None:
        found = erasure.find_customer(text=customer, actor=COMMAND_LINE)
        offered = [*found.payments, *found.possible]
        if not (offered or found.kept or found.uploads):
            raise CommandError("No payment or refund names that customer.")
        if unknown := {*also, *keep} - {p.provider_id for p in offered}:
            raise CommandError(f"{min(unknown)!r} is not among the payments found.")
        wanted = [*found.payments, *(p for p in found.possible if p.provider_id in also)]
        chosen = [each for each in wanted if each.provider_id not in keep]
        self._list("To erase from:", chosen)
        left = [each for each in offered if each not in chosen]
        self._list("Found too, but left alone. Add a possible match with --also:", left)
        self._list_kept(found)
        if found.uploads:
            self.stdout.write(
                f"To discard: uploaded files that are not yet a batch ({found.uploads})."
            )
        if not (chosen or found.uploads):
            self.stdout.write("There is nothing to erase.")
        elif commit:
            erasure.erase_customer(payment_ids=[each.pk for each in chosen], actor=COMMAND_LINE)
            self.stdout.write(f"Done. Payments that the customer is erased from: {len(chosen)}.")
        else:
            self.stdout.write("Nothing is erased yet. Add --commit to erase.")

    def _list(self, heading: str, payments: list[Payment]) -> None:
        if payments:
            self.stdout.write(heading)
        for payment in payments:
            self.stdout.write(f"  {payment.account_id} {payment.provider_id} {payment.payer!r}")
            for refund in payment.refunds.all():
                named = describe(refund.customer, refund.customer_email, "")
                line = f"    {refund.reference} {named!r} {refund.metadata or ''}"
                self.stdout.write(line.rstrip())

    def _list_kept(self, found: erasure.Found) -> None:
        if found.kept:
            self.stdout.write("This may name the customer, and must stay in the audited record:")
        for kept in found.kept:
            of_refund = f" (refund {kept.refund_id})" if kept.refund_id else ""
            self.stdout.write(f"  {kept.where}{of_refund} {kept.text!r}")
        if found.has_more_kept:
            self.stdout.write(f"  These are the first {len(found.kept)}.")
