"""Erases a customer's details. No append-only record holds them, so the audit chain stays whole."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

from django.db.models import Q

from refunds.domain.customers import Name
from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.models import BatchUpload, OutsideSearchEntry, Payment, Refund
from refunds.models.batch import UploadState
from refunds.queries import mentions, search
from refunds.queries.outside import outside_refunds
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork
from refunds.users import users

MAX_PAYMENTS = 500
MAX_KEPT_TEXTS = 200
SHORTEST_TEXT = 2


@dataclass(frozen=True, slots=True)
class Found:
    payments: list[Payment]  # They name the customer, or share their id at the provider.
    possible: list[Payment]  # Search finds these too, by a reference or a similar address.
    kept: list[mentions.KeptText]
    has_more_kept: bool
    uploads: int  # Files that are not yet a batch. They are not searched, and erasing ends them.


def find_customer(*, text: str, actor: users.Manager) -> Found:
    users.require_manager(actor)
    text = clean_text(text, field="customer", limit=MAX_NAME_LENGTH, required=True)
    name = Name(text)
    if len(text) < SHORTEST_TEXT or not name.words:
        raise InvalidInput("too_short", "Give a whole name or email address.", field="customer")
    theirs = _within_limit(mentions.payments_naming(name))
    theirs |= mentions.payments_of_the_same_customers(name, theirs)
    offered = _within_limit(theirs | _payments_searched(text))
    payments = Payment.objects.filter(pk__in=offered).prefetch_related("refunds").order_by("pk")
    kept = list(islice(mentions.kept_text(name, theirs), MAX_KEPT_TEXTS + 1))
    return Found(
        payments=[each for each in payments if each.pk in theirs],
        possible=[each for each in payments if each.pk not in theirs],
        kept=kept[:MAX_KEPT_TEXTS],
        has_more_kept=len(kept) > MAX_KEPT_TEXTS,
        uploads=BatchUpload.objects.exclude(state=UploadState.DONE).count(),
    )


def _payments_searched(text: str) -> set[UUID]:
    """Of all that search finds, ours or outside, but for what has nothing left to erase."""
    erased = Q(payment__customer_erased=True)
    ours = Refund.objects.exclude(erased & Q(customer="", customer_email="", metadata={}))
    found = (
        search.everything(ours, text).values_list("payment", flat=True),
        search.everything(outside_refunds().exclude(erased), text).values_list(
            "payment", flat=True
        ),
    )
    return {pk for payments in found for pk in payments.distinct()[: MAX_PAYMENTS + 1]}


def erase_customer(*, payment_ids: Collection[UUID], actor: users.Manager) -> int:
    """From these payments and all of their refunds, for good. Gives how many refunds."""
    users.require_manager(actor)

    def step(unit: UnitOfWork) -> int:
        discard_unconfirmed_uploads()
        if BatchUpload.objects.filter(state=UploadState.STORING).exists():
            raise Conflict(
                "upload_in_progress", "A file is becoming a batch. Try again in a minute."
            )
        unit.lock_payments(payment_ids)
        return erase_locked_payments(unit, actor=actor)

    return commit(step)


def erase_locked_payments(unit: UnitOfWork, *, actor: users.Manager) -> int:
    pks = [payment.record.pk for payment in unit.payments]
    Payment.objects.filter(same_as__in=pks).update(customer="", customer_name="", customer_email="")
    # The commit rewrites all entries but that of an outside refund which proved to be ours.
    OutsideSearchEntry.objects.filter(
        provider_refund__payment__in=pks, provider_refund__refund__isnull=False
    ).delete()
    for payment in unit.payments:
        # The flag keeps the next read of the provider from bringing the name back.
        payment.record.customer, payment.record.customer_erased = "", True
        payment.record.customer_name = payment.record.customer_email = ""
        unit.audit(f"payment:{payment.record.pk}", "customer_erased", actor=actor)
        for refund in payment.refunds:
            refund.customer, refund.customer_email, refund.metadata = "", "", {}
            unit.audit(refund, "customer_erased", actor=actor)
    return sum(len(payment.refunds) for payment in unit.payments)


def discard_unconfirmed_uploads() -> None:
    """Any file that has not become a batch may name the customer. Its owner can upload it again."""
    unconfirmed = (UploadState.CHECKING, UploadState.READY, UploadState.REFUSED)
    BatchUpload.objects.filter(state__in=unconfirmed).delete()


def _within_limit(payment_pks: set[UUID]) -> set[UUID]:
    if len(payment_pks) > MAX_PAYMENTS:
        message = (
            f"That matches over {MAX_PAYMENTS} payments. Give the whole name or address, in quotes."
        )
        raise InvalidInput("too_many", message, field="customer")
    return payment_pks
