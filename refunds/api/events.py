from typing import Any

from drf_spectacular.utils import (
    OpenApiExample,
    PolymorphicProxySerializer,
    extend_schema_field,
    extend_schema_serializer,
)
from rest_framework import serializers

from refunds.api import examples
from refunds.api.endpoints import Endpoints, Reply, SizedQuery, endpoint, page_of
from refunds.api.parsing import Text
from refunds.api.replies import Moment, RefundSnapshotReply
from refunds.domain import rights
from refunds.domain.events import DEFAULT_PATTERN, TYPES, Topic, types_matching
from refunds.outbound import feed
from refunds.queries.events import Change, changes


class RecordSnapshotReply(Reply):
    """An adjustment or an outside refund as it was then. It has that record's other fields too."""

    id = serializers.UUIDField()
    account = serializers.CharField()
    amount = serializers.CharField()
    currency = serializers.CharField()
    state = serializers.CharField()
    object = serializers.ChoiceField([Topic.ADJUSTMENT, Topic.OUTSIDE_REFUND])


_REFUND = RefundSnapshotReply()


class EventReply(Reply):
    """A change of state. It is also the body of an outbound webhook."""

    id = serializers.CharField(help_text="The cursor: digits, and greater with each event.")
    type = serializers.ChoiceField(TYPES)
    timestamp = Moment()
    data = serializers.SerializerMethodField()  # type: ignore[assignment]

    @extend_schema_field(
        PolymorphicProxySerializer(
            "EventData", [RefundSnapshotReply, RecordSnapshotReply], resource_type_field_name=None
        )
    )
    def get_data(self, change: Change) -> dict[str, Any]:
        record = change.data
        return record if isinstance(record, dict) else _REFUND.to_representation(record)


EventPage = extend_schema_serializer(
    examples=[OpenApiExample("One event", {"results": [examples.EVENT], "next": None})]
)(page_of(EventReply))


class EventQuery(SizedQuery):
    after = serializers.IntegerField(
        min_value=0, max_value=2**63 - 1, default=0, help_text="The last `id` that you handled."
    )
    type = Text(
        default=DEFAULT_PATTERN,
        max_length=1000,
        help_text="Patterns with commas between, as in `refund.succeeded,outside_refund.*`.",
    )


class Events(Endpoints):
    @endpoint(rights.READ_REFUNDS, query=EventQuery, reply=EventPage)
    def list(self, after: int, limit: int, type: str) -> dict[str, Any]:
        """Follow every change of state, oldest first.

        None is skipped. When `next` is null you have caught up: ask again later, with the last
        `id` as `after`.
        """
        types = types_matching(type.split(","))
        feed.place_events()
        found = feed.read(types, after=after, size=limit + 1)
        last = found[limit - 1].position if len(found) > limit else None
        return {"results": changes(found[:limit]), "next": self.link("after", last)}
