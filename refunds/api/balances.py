from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api.endpoints import (
    Endpoints,
    PageQuery,
    Reply,
    awaiting_answer,
    endpoint,
    existing,
    page_of,
)
from refunds.api.parsing import OPTIONAL, Input, Text
from refunds.api.replies import Moment, TextOrNull
from refunds.domain import rights
from refunds.domain.adjustments import Method
from refunds.domain.balance import AdjustmentKind
from refunds.domain.identity import fold_reference
from refunds.domain.text import clean_identifier
from refunds.models import Account, Adjustment, Balance, Refund
from refunds.queries.rows import get_or_refuse
from refunds.services import adjustments

_SHOWN = Adjustment.objects.select_related("refund", "recorded_by", "confirmed_by")
_EXAMPLE = {
    "kind": "paid_another_way",
    "amount": "56.00",
    "note": "The card is closed",
    "method": "bank_transfer",
    "external_reference": "TRF-20931",
}


class Figure(serializers.CharField):
    """One of a balance's amounts, by the field's name."""

    def get_attribute(self, instance: Balance) -> str:
        return instance.figures.money(getattr(instance, f"{self.field_name}_minor")).decimal


class BalanceReply(Reply):
    reference = serializers.CharField()
    refund = serializers.UUIDField(source="refund_id", help_text="Its newest generation.")
    account = serializers.CharField(source="account_id")
    payment = serializers.CharField(source="refund.payment_reference")
    currency = serializers.CharField()
    owed = Figure()
    paid = Figure(help_text="By the provider.")
    paid_another_way = Figure()
    waived = Figure()
    recovered = Figure()
    written_off = Figure()
    outstanding = Figure(help_text="Below zero, the customer was overpaid.")
    open_since = Moment(allow_null=True)


class BalanceQuery(PageQuery):
    reference = Text(required=False, help_text="One that pays the rest finds the first's balance.")
    account = Text(required=False, validators=[existing(Account)])
    open = serializers.BooleanField(required=False, help_text="`outstanding` is not zero.")


class Balances(Endpoints):
    @endpoint(rights.READ_REFUNDS, query=BalanceQuery, reply=page_of(BalanceReply))
    def list(self, limit: int, cursor: UUID | None = None, **filters: Any) -> dict[str, Any]:
        """List what is owed on each reference, newest first."""
        is_open, reference = filters.pop("open", None), filters.pop("reference", None)
        rows = Balance.objects.select_related("refund").filter(**filters)
        if is_open is not None:
            rows = (rows.exclude if is_open else rows.filter)(outstanding_minor=0)
        if reference is not None:
            folded = fold_reference(clean_identifier(reference, field="reference"))
            refund = Refund.objects.filter(folded_reference=folded).first()
            rows = rows.filter(folded_reference=refund.debt if refund else folded)
        return self.page(rows, limit=limit, cursor=cursor)


@extend_schema_serializer(examples=[OpenApiExample("Paid by transfer", _EXAMPLE)])
class AdjustmentBody(Input):
    kind = serializers.ChoiceField(list(AdjustmentKind))
    amount = Text(help_text="A decimal, in the balance's currency.")
    note = Text(help_text="Why.")
    date = serializers.DateField(**OPTIONAL, help_text="Default: today.")
    method = serializers.ChoiceField(list(Method), **OPTIONAL, help_text="Where money moved.")
    external_reference = Text(
        **OPTIONAL, help_text="The bank's reference, or the provider's id of the outside refund."
    )


@extend_schema_serializer(examples=[OpenApiExample("Part of it", {"amount": "20.00"})])
class RestBody(Input):
    amount = Text(**OPTIONAL, help_text="Default: all that is outstanding.")


class AdjustmentReply(Reply):
    id = serializers.UUIDField()
    refund = serializers.UUIDField(source="refund_id")
    kind = serializers.ChoiceField(list(AdjustmentKind))
    amount = serializers.CharField(source="money.decimal")
    currency = serializers.CharField()
    undone = serializers.CharField(
        source="undone.decimal", help_text="How much of it a returned refund has reversed."
    )
    method = TextOrNull()
    external_reference = TextOrNull()
    date = serializers.DateField()
    note = serializers.CharField()
    customer_message = TextOrNull()
    recorded_by = serializers.CharField()
    recorded_at = Moment()
    confirmed_by = TextOrNull()
    confirmed_at = Moment(allow_null=True)
    dismissed_at = Moment(allow_null=True)


class AdjustmentQuery(PageQuery):
    refund = serializers.UUIDField(required=False)
    open = serializers.BooleanField(required=False, help_text="Neither confirmed nor dismissed.")


class Adjustments(Endpoints):
    @endpoint(rights.READ_BACK_OFFICE, query=AdjustmentQuery, reply=page_of(AdjustmentReply))
    def list(self, limit: int, cursor: UUID | None = None, **filters: Any) -> dict[str, Any]:
        """List adjustments, newest first."""
        is_open = filters.pop("open", None)
        rows = awaiting_answer(_SHOWN.filter(**filters), is_open)
        return self.page(rows, limit=limit, cursor=cursor)

    @endpoint(rights.READ_BACK_OFFICE, reply=AdjustmentReply)
    def retrieve(self, id: UUID) -> Adjustment:
        """Get an adjustment."""
        return get_or_refuse(_SHOWN, pk=id)

    @endpoint(rights.CONFIRM, body=Input, reply=AdjustmentReply)
    def confirm(self, id: UUID) -> Adjustment:
        """Confirm another person's adjustment.

        It is booked, and paying another way or waiving cancels any try that is not yet sent.
        409 if the balance or a refund's state no longer allows it.
        """
        return adjustments.confirm_adjustment(adjustment_id=id, actor=self.actor)

    @endpoint(rights.DISMISS, body=Input, reply=AdjustmentReply)
    def dismiss(self, id: UUID) -> Adjustment:
        """Dismiss an adjustment that is not confirmed."""
        return adjustments.dismiss_adjustment(adjustment_id=id, actor=self.actor)
