from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from refunds.api.endpoints import Endpoints, PageQuery, Reply, endpoint, existing, page_of
from refunds.api.parsing import Text
from refunds.api.replies import Moment
from refunds.domain import rights
from refunds.domain.money import Money
from refunds.domain.text import clean_text
from refunds.models import Account, EntryKind, JournalEntry


class JournalLineReply(Reply):
    account = serializers.CharField(help_text="An account of your books.")
    debit = serializers.CharField()
    credit = serializers.CharField()
    currency = serializers.CharField()


class JournalEntryReply(Reply):
    id = serializers.UUIDField()
    kind = serializers.ChoiceField(list(EntryKind))
    account = serializers.CharField(source="account_id")
    refund = serializers.UUIDField(
        source="refund_id",
        allow_null=True,
        help_text="Null: a refund that the desk did not ask for.",
    )
    provider_refund_id = serializers.CharField(
        source="provider_refund.provider_id", allow_null=True
    )
    amount = serializers.CharField(source="money.decimal")
    currency = serializers.CharField()
    lines = serializers.SerializerMethodField()
    happened_on = serializers.DateField(help_text="The provider's date.")
    posted_on = serializers.DateField(help_text="Later, where that month was already closed.")
    created_at = Moment()

    @extend_schema_field(JournalLineReply(many=True))
    def get_lines(self, entry: JournalEntry) -> list[dict[str, str]]:
        amount, zero = entry.money.decimal, Money(0, entry.currency).decimal
        lines = [
            {"account": entry.debit_account, "debit": amount, "credit": zero},
            {"account": entry.credit_account, "debit": zero, "credit": amount},
        ]
        return [line | {"currency": entry.currency} for line in lines]


class JournalQuery(PageQuery):
    refund = serializers.UUIDField(required=False)
    provider_refund_id = Text(
        required=False, help_text="The provider's id, of ours or an outside one."
    )
    account = Text(required=False, validators=[existing(Account)])


class Journal(Endpoints):
    @endpoint(rights.READ_BACK_OFFICE, query=JournalQuery, reply=page_of(JournalEntryReply))
    def list(self, limit: int, cursor: UUID | None = None, **exact: Any) -> dict[str, Any]:
        """List journal entries, newest first."""
        if "provider_refund_id" in exact:
            provider_id = clean_text(exact.pop("provider_refund_id"), field="provider_refund_id")
            exact["provider_refund__provider_id"] = provider_id
        entries = JournalEntry.objects.filter(**exact).select_related("provider_refund")
        return self.page(entries, limit=limit, cursor=cursor)
