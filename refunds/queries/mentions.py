"""Where the desk holds a customer's name: what can be erased, and the free text that must stay."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db.models import Model, Q, QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, Concat

from refunds.domain.customers import Name, clearly_differ, describe
from refunds.models import Attachment, AuditEntry, Payment, Refund

# By name, so that a new kind of record with a note is searched too.
_FREE_TEXT = (
    "reference",
    "external_reference",
    "order",
    "reason",
    "provider_options",
    "note",
    "closing_note",
    "text",
    "evidence",
    "name",
    "file_name",
)
_PAYER = ["customer_name", "customer_email", "customer"]
_PATHS_TO_A_REFUND = {"refund": "refund", "case": "case__refund", "finding": "finding__refund"}


@dataclass(frozen=True, slots=True)
class KeptText:
    where: str
    text: str
    refund_id: UUID | None


def payments_naming(name: Name) -> set[UUID]:
    """In the provider's customer, or in a refund's customer and metadata."""
    longest = [max(name.words, key=len)]
    read = _candidates(Payment.objects.exclude(**dict.fromkeys(_PAYER, "")), _PAYER, longest)
    payers = read.values_list(Coalesce("same_as", "pk"), *_PAYER).iterator()
    found = {pk for pk, *payer in payers if name.is_in(*payer)}
    columns = ["customer", "customer_email", "metadata", *(f"payment__{each}" for each in _PAYER)]
    named = Refund.objects.exclude(customer="", customer_email="", metadata={})
    asked = _candidates(named, columns, longest)
    rows = asked.values_list("payment", *columns).iterator()
    return found | {pk for pk, *values in rows if name.is_in(*values)}


def payments_of_the_same_customers(name: Name, payment_pks: Collection[UUID]) -> set[UUID]:
    """By the provider's id for the customer, which a request may give before any read does."""
    read = Payment.objects.filter(pk__in=payment_pks).exclude(customer="")
    ids = {
        payer[-1]
        for asked_for, *payer in read.values_list("refunds__customer", *_PAYER)
        # A request with a stranger's payment does not make the stranger's other payments theirs.
        if name.is_in(*payer) or not clearly_differ(asked_for or "", describe(*payer))
    }
    # Nor where the id's requests name different people: only its own requests say whose it is.
    named = Refund.objects.filter(payment__customer__in=ids).exclude(customer="")
    pairs = set(named.values_list("payment__customer", "customer"))
    ours = {(payer, person) for payer, person in pairs if name.is_in(person)}
    ids -= {
        payer
        for payer, person in ours
        if not name.is_in(payer)
        and any(each == payer and clearly_differ(person, other) for each, other in pairs - ours)
    }
    return {
        *Payment.objects.filter(customer__in=ids).values_list(Coalesce("same_as", "pk"), flat=True),
        *Refund.objects.filter(customer__in=ids).values_list("payment", flat=True),
    }


def kept_text(name: Name, payment_pks: Collection[UUID]) -> Iterator[KeptText]:
    """All that has the whole name and, on the customer's own payments, any part of it."""
    theirs = set(Refund.objects.filter(payment__in=payment_pks).values_list("pk", flat=True))
    listed = set()
    for where, refund_id, value in _free_text(name):
        if name.is_in(value) or (refund_id in theirs and name.is_partly_in(value)):
            listed.add(str(value))
            yield KeptText(where, str(value), refund_id)
    # What was typed at a cancellation, a pause or a withdrawn proposal is in the audit log alone.
    audited = AuditEntry.objects.annotate(typed=Coalesce(KT("after__note"), KT("after__reason")))
    rows = _candidates(audited.exclude(typed=None), ["typed"], name.words)
    subjects = {str(pk): pk for pk in theirs}
    for subject, text in rows.values_list("subject", "typed").iterator():
        is_named = name.is_partly_in(text) if subject in subjects else name.is_in(text)
        if is_named and text not in listed:
            listed.add(text)
            yield KeptText("Audit log", text, subjects.get(subject))
    attached = Attachment.objects.filter(finding__refund__in=theirs).order_by("pk")
    for file_name, refund_id in attached.values_list("name", "finding__refund"):
        yield KeptText("Attachment, not searched", file_name, refund_id)


def _free_text(name: Name) -> Iterator[tuple[str, UUID | None, object]]:
    for app in ("refunds", "reconciliation"):
        for model in apps.get_app_config(app).get_models():
            for field in model._meta.fields:
                if field.name in _FREE_TEXT and not (field.primary_key or field.is_relation):
                    kind = str(model._meta.verbose_name).capitalize()
                    rows = _candidates(model._default_manager.all(), [field.name], name.words)
                    found = rows.order_by("pk").values_list(_refund_of(model), field.name)
                    for refund_id, value in found.iterator():
                        yield f"{kind}: {field.verbose_name}", refund_id, value


def _refund_of(model: type[Model]) -> Any:
    if model is Refund:
        return "pk"
    relations = {field.name for field in model._meta.fields if field.is_relation}
    paths = (path for first, path in _PATHS_TO_A_REFUND.items() if first in relations)
    return next(paths, Value(None, output_field=TextField()))


def _candidates(rows: QuerySet[Any], columns: list[str], words: Collection[str]) -> QuerySet[Any]:
    """The database rules out plain ASCII alone, since its idea of case depends on its locale."""
    as_text = (Cast(each, TextField()) for each in columns)
    text = Concat(Value(""), *as_text, output_field=TextField())
    may_match = Q(searched__regex=r"[^\x01-\x7f]")
    for word in words:
        may_match |= Q(searched__icontains=word)
    narrowed: QuerySet[Any] = rows.alias(searched=text).filter(may_match)
    return narrowed
