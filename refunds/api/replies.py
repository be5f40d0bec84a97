"""The kinds of value that replies share, and the refund as the API and webhooks show it."""

from datetime import UTC
from functools import cached_property
from typing import Any, cast
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from refunds import clock, configuration
from refunds.api import examples
from refunds.api.endpoints import Reply
from refunds.clients import capabilities_of
from refunds.domain.schedule import why_unsent
from refunds.domain.sending import replay_window, window_end
from refunds.domain.states import UNSENT, State
from refunds.models import Decision, Refund
from refunds.queries.settlement import settlement_of
from refunds.queries.timeline import Kind
from refunds.services.status_summary import ForCustomer, for_customers


class Moment(serializers.DateTimeField):
    def default_timezone(self) -> Any:
        return UTC


class WindowEnd(Moment):
    """The end of the replay window that the desk keeps to, which may be before the stored one."""

    def get_attribute(self, instance: Any) -> Any:
        settings = configuration.current().accounts.get(instance.account_id)
        if settings is None:
            return instance.replay_until
        return window_end(instance, replay_window(settings, capabilities_of(settings.provider)))


class TextOrNull(serializers.CharField):
    """Null where there is nothing to say. A user is shown by name."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def to_representation(self, value: object) -> Any:
        return str(value) or None


class ApprovalReply(Reply):
    approver = TextOrNull(help_text="Null: approved by a tier that asks for no approver.")
    decision = serializers.ChoiceField(list(Decision))
    note = TextOrNull()
    created_at = Moment()


class ConcernReply(Reply):
    id = serializers.CharField(help_text="Pass it in `seen` when approving or releasing.")
    message = serializers.CharField()


class SettlementReply(Reply):
    amount = serializers.CharField(help_text="What left the account, before fees.")
    currency = serializers.CharField()
    fee = serializers.CharField(help_text="Negative if a fee came back.")
    exchange_rate = serializers.CharField(allow_null=True)
    payout = serializers.CharField(allow_null=True)


class RefundSnapshotReply(Reply):
    """A refund as it was at one change of state."""

    id = serializers.UUIDField()
    reference = serializers.CharField()
    generation = serializers.IntegerField(help_text="1, and one more with each replacement.")
    key = serializers.CharField(help_text="The idempotency key, and the marker at the provider.")
    account = serializers.CharField(source="account_id")
    payment = serializers.CharField(source="payment_reference")
    amount = serializers.CharField(source="money.decimal")
    currency = serializers.CharField()
    reason = serializers.CharField()
    reason_code = TextOrNull()
    on_behalf_of = TextOrNull(source="asked_for")
    customer = TextOrNull()
    customer_email = TextOrNull()
    order = TextOrNull()
    metadata = serializers.DictField()
    provider_options = serializers.DictField()
    batch = serializers.UUIDField(source="batch_id", allow_null=True)
    state = serializers.ChoiceField(list(State))
    hold = TextOrNull(help_text="Why it waits for an approver to release it.")
    failure = TextOrNull(help_text="Why it failed.")
    provider_refund_id = TextOrNull()
    replay_until = WindowEnd(allow_null=True)
    requested_by = serializers.CharField()
    approvals = ApprovalReply(many=True, source="decisions")
    created_at = Moment()
    updated_at = Moment()


@extend_schema_serializer(examples=[OpenApiExample("Succeeded", examples.REFUND)])
class RefundReply(RefundSnapshotReply):
    """A refund as it is now."""

    approvals_needed = serializers.IntegerField()
    approval_rules = serializers.ListField(
        child=serializers.CharField(), help_text="A sentence for each rule or limit that applied."
    )
    waiting_for = serializers.SerializerMethodField(
        help_text="Why an approved refund has not been sent yet."
    )
    concerns = serializers.SerializerMethodField(help_text="What an approver should see first.")
    customer_message = serializers.SerializerMethodField(help_text="What to tell the customer now.")
    trace_number = serializers.SerializerMethodField(help_text="By which their bank can find it.")
    settlement = serializers.SerializerMethodField(help_text="Null until a report shows it.")

    @extend_schema_field(SettlementReply(allow_null=True))
    def get_settlement(self, refund: Refund) -> dict[str, str | None] | None:
        row = getattr(refund, "settled_row", None)
        return settlement_of(row) if row else None

    @cached_property
    def _for_customers(self) -> dict[UUID, ForCustomer]:
        """For the whole reply at once, be it one refund or a page."""
        whole = self.root.instance
        return for_customers(whole["results"] if isinstance(whole, dict) else [cast(Refund, whole)])

    def get_customer_message(self, refund: Refund) -> str:
        return self._for_customers[refund.pk].message

    def get_trace_number(self, refund: Refund) -> str | None:
        return self._for_customers[refund.pk].trace_number or None

    def get_waiting_for(self, refund: Refund) -> str | None:
        if refund.state != State.APPROVED:
            return None
        return why_unsent(refund.account, refund, now=clock.now()) or None

    @extend_schema_field(ConcernReply(many=True))
    def get_concerns(self, refund: Refund) -> list[dict[str, str]]:
        current = refund.concerns if refund.state in (*UNSENT, State.UNKNOWN) else {}
        return [{"id": token, "message": sentence} for token, sentence in current.items()]


class TimelineEntryReply(Reply):
    at = Moment()
    kind = serializers.ChoiceField(list(Kind))
    action = serializers.CharField(help_text="What was done, or an observation's source.")
    summary = serializers.CharField()
    note = TextOrNull()
    actor = TextOrNull(help_text="Null where no user acted.")
    state = TextOrNull(help_text="The state that it led to, if that changed.")
    refund = serializers.UUIDField(source="refund_id")
    generation = serializers.IntegerField()
    details = serializers.DictField(help_text="The evidence. Its keys vary with kind and provider.")
