from typing import Any
from uuid import UUID

from rest_framework import serializers

from refunds.api.endpoints import Endpoints, PageQuery, Reply, endpoint, existing, page_of
from refunds.api.parsing import Input, Text
from refunds.api.replies import Moment, TextOrNull
from refunds.domain import rights
from refunds.domain.errors import Conflict
from refunds.domain.evidence import Status
from refunds.models import Account, ProviderRefund
from refunds.queries import search
from refunds.queries.outside import matching, outside_refunds
from refunds.queries.rows import get_or_refuse
from refunds.services import outside


class OutsideRefundReply(Reply):
    """A refund that somebody made at the provider without the desk."""

    id = serializers.UUIDField()
    provider_refund_id = serializers.CharField(source="provider_id")
    account = serializers.CharField(source="account_id")
    payment = serializers.CharField(source="payment.provider_id")
    amount = serializers.CharField(source="money.decimal")
    currency = serializers.CharField()
    state = serializers.ChoiceField(list(Status), source="status")
    failure = TextOrNull(help_text="Why it failed.")
    customer = TextOrNull(source="payment.payer", help_text="As the provider names the payer.")
    trace_number = TextOrNull()
    refund = serializers.UUIDField(
        source="refund_id", allow_null=True, help_text="Set if it has proved to be the desk's own."
    )
    created_at = Moment(help_text="The provider's time, or else when the desk first saw it.")


class OutsideRefundQuery(PageQuery):
    account = Text(required=False, validators=[existing(Account)])
    payment = Text(required=False)
    state = serializers.ChoiceField(list(Status), required=False)
    q = Text(required=False, help_text="An amount, or parts of its ids or of the customer.")


class OutsideRefunds(Endpoints):
    @endpoint(rights.READ_REFUNDS, query=OutsideRefundQuery, reply=page_of(OutsideRefundReply))
    def list(
        self, limit: int, cursor: UUID | None = None, q: str = "", **filters: Any
    ) -> dict[str, Any]:
        """List refunds made outside the desk, the last found first."""
        rows = matching(**filters)
        rows = search.one_page(rows, q, after=cursor, size=limit) if q else rows
        return self.page(rows, limit=limit, cursor=cursor)

    @endpoint(rights.READ_REFUNDS, reply=OutsideRefundReply)
    def retrieve(self, id: UUID) -> ProviderRefund:
        """Get a refund made outside the desk."""
        return get_or_refuse(outside_refunds(), pk=id)

    @endpoint(rights.LOOK_UP, body=Input, reply=OutsideRefundReply)
    def lookup(self, id: UUID) -> ProviderRefund:
        """Ask the provider about an outside refund and its payment.

        If the provider does not answer, the reply is 409 with the code `lookup_failed`.
        """
        get_or_refuse(outside_refunds(), pk=id)
        row, failure = outside.look_up(outside_id=id, actor=self.actor)
        if failure:
            raise Conflict("lookup_failed", failure)
        return row
