from typing import Any
from uuid import UUID

from rest_framework import serializers

from refunds.api.endpoints import Endpoints, PageQuery, Reply, endpoint, existing, page_of
from refunds.api.parsing import Input, Text
from refunds.api.replies import Moment
from refunds.domain import rights
from refunds.models import Delivery, DeliveryStatus, Subscriber
from refunds.outbound import deliveries
from refunds.queries import events
from refunds.queries.rows import get_or_refuse

_COUNTED = f"Counted up to {events.MOST_COUNTED}."


class TryReply(Reply):
    at = Moment()
    result = serializers.CharField(help_text="The HTTP status, or why there was none.")


class DeliveryReply(Reply):
    id = serializers.UUIDField()
    subscriber = serializers.CharField(source="subscriber_id")
    event = serializers.CharField(source="event.position", help_text="Sent as `webhook-id`.")
    type = serializers.CharField(source="event.type")
    refund = serializers.UUIDField(source="event.refund_id", allow_null=True)
    status = serializers.ChoiceField(list(DeliveryStatus))
    next_try_at = Moment(allow_null=True)
    tries = TryReply(many=True, help_text=f"The last {deliveries.TRIES_KEPT}, oldest first.")


class SubscriberReply(Reply):
    name = serializers.CharField()
    since = Moment(help_text="It gets its types of event from then on.")
    configured = serializers.BooleanField()
    waiting = serializers.IntegerField(help_text=_COUNTED)
    failed = serializers.IntegerField(help_text=_COUNTED)


class RedeliveryReply(Reply):
    count = serializers.IntegerField()


class DeliveryQuery(PageQuery):
    subscriber = Text(required=False, validators=[existing(Subscriber)])
    status = serializers.ChoiceField(list(DeliveryStatus), required=False)
    refund = serializers.UUIDField(required=False)


class Deliveries(Endpoints):
    @endpoint(rights.READ_BACK_OFFICE, query=DeliveryQuery, reply=page_of(DeliveryReply))
    def list(self, limit: int, cursor: UUID | None = None, **filters: Any) -> dict[str, Any]:
        """List outbound webhooks, newest first."""
        return self.page(events.deliveries(**filters), limit=limit, cursor=cursor)

    @endpoint(rights.READ_BACK_OFFICE, reply=DeliveryReply)
    def retrieve(self, id: UUID) -> Delivery:
        """Get an outbound webhook."""
        return get_or_refuse(events.deliveries(), pk=id)

    @endpoint(rights.REDELIVER, body=Input, reply=DeliveryReply)
    def redeliver(self, id: UUID) -> Delivery:
        """Have the worker send one webhook again."""
        deliveries.redeliver(delivery_id=id, actor=self.actor)
        return get_or_refuse(events.deliveries(), pk=id)


class Subscribers(Endpoints):
    lookup_url_kwarg = "name"
    lookup_value_converter = "slug"

    @endpoint(rights.READ_BACK_OFFICE, reply=page_of(SubscriberReply))
    def list(self) -> dict[str, Any]:
        """List the subscribers, all on one page."""
        return {"results": events.subscriber_summaries(), "next": None}

    @endpoint(rights.REDELIVER, body=Input, reply=RedeliveryReply)
    def redeliver(self, name: str) -> dict[str, int]:
        """Have the worker send now all that a subscriber has not accepted."""
        return {"count": deliveries.redeliver_outstanding(subscriber=name, actor=self.actor)}
