"""Erases a customer's details. No append-only record holds them, so the audit chain stays whole."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.identity import fold_reference
from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.models import BatchUpload, Payment, Refund, SearchEntry
from refunds.models.batch import UploadState
from refunds.operations import users
from refunds.transitions.commit import commit
from refunds.transitions.unit import Unit

MAX_PAYMENTS = 500
SHORTEST_TEXT = 2


def find_customer(*, text: str, actor: users.Manager) -> list[Payment]:
    """The payments that name the customer, themselves or in a refund's customer or metadata."""
    users.require_manager(actor)
    text = clean_text(text, field="customer", limit=MAX_NAME_LENGTH, required=True)
    if len(text) < SHORTEST_TEXT:
        raise InvalidInput("too_short", "Give a whole name or email address.", field="customer")
    found = {
        *_naming(text, Payment.objects.exclude(customer=""), "customer", "pk"),
        *_naming(text, Refund.objects.exclude(customer=""), "customer", "payment"),
        *_naming(text, Refund.objects.exclude(metadata={}), "metadata", "payment"),
    }
    if len(found) > MAX_PAYMENTS:
        message = f"That matches over {MAX_PAYMENTS} payments. Give the whole name or address."
        raise InvalidInput("too_many", message, field="customer")
    return list(Payment.objects.filter(pk__in=found).prefetch_related("refunds").order_by("pk"))


def erase_customer(*, payment_ids: Collection[UUID], actor: users.Manager) -> int:
    """From these payments and all of their refunds, for good. Gives how many refunds."""
    users.require_manager(actor)

    def step(unit: Unit) -> int:
        _discard_uploads()
        unit.lock_payments(payment_ids)
        pks = [file.payment.pk for file in unit.files]
        Payment.objects.filter(same_as__in=pks).update(customer="")
        SearchEntry.objects.filter(refund__payment__in=pks, is_personal=True).delete()
        for file in unit.files:
            # The flag keeps the next read of the provider from bringing the name back.
            file.payment.customer, file.payment.customer_erased = "", True
            unit.audit(f"payment:{file.payment.pk}", "customer_erased", actor=actor)
            for refund in file.refunds:
                refund.customer, refund.metadata = "", {}
                unit.audit(refund, "customer_erased", actor=actor)
        return sum(len(file.refunds) for file in unit.files)

    return commit(step)


def _discard_uploads() -> None:
    """Any file that has not become a batch may name the customer. Its owner can upload it again."""
    unconfirmed = (UploadState.CHECKING, UploadState.READY, UploadState.REFUSED)
    BatchUpload.objects.filter(state__in=unconfirmed).delete()
    if BatchUpload.objects.filter(state=UploadState.STORING).exists():
        raise Conflict("upload_in_progress", "A file is becoming a batch. Try again in a minute.")


def _naming(text: str, rows: QuerySet[Any], column: str, key: str) -> Iterator[UUID]:
    """The database narrows by plain letters alone, since its idea of case depends on its locale."""
    plain = max(re.findall("[A-Za-z0-9]*", unicodedata.normalize("NFC", text)), key=len)
    words = r"\s+".join(map(re.escape, fold_reference(text).split()))
    # So that ann@shop.example is not found in mary.ann@shop.example or ann@shop.example.org.
    whole = re.compile(rf"(?<![\w.+-]){words}(?![\w-]|\.\w)")
    candidates = rows.filter(**{f"{column}__icontains": plain}).values_list(key, column)
    for pk, value in candidates.iterator():
        texts = value.values() if isinstance(value, dict) else [value]
        if any(whole.search(fold_reference(str(each))) for each in texts):
            yield pk
