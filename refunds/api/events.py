from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api import examples
from refunds.api.endpoints import Endpoints, Reply, SizedQuery, endpoint, page_of
from refunds.api.replies import Moment, RefundSnapshotReply
from refunds.domain import rights
from refunds.domain.states import State
from refunds.models import Event
from refunds.outbound import feed
from refunds.queries.events import changes
from refunds.queries.rows import keyset_page


class EventReply(Reply):
    """A change of state. It is also the body of an outbound webhook."""

    id = serializers.CharField(help_text="The cursor: digits, and greater with each event.")
    type = serializers.ChoiceField([f"refund.{state}" for state in State])
    timestamp = Moment()
    data = RefundSnapshotReply()  # type: ignore[assignment]


EventPage = extend_schema_serializer(
    examples=[OpenApiExample("One event", {"results": [examples.EVENT], "next": None})]
)(page_of(EventReply))


class EventQuery(SizedQuery):
    after = serializers.IntegerField(
        min_value=0, max_value=2**63 - 1, default=0, help_text="The last `id` that you handled."
    )


class Events(Endpoints):
    @endpoint(rights.READ_REFUNDS, query=EventQuery, reply=EventPage)
    def list(self, after: int, limit: int) -> dict[str, Any]:
        """Follow every change of state, oldest first.

        None is skipped. When `next` is null you have caught up: ask again later, with the last
        `id` as `after`.
        """
        feed.place_events()
        found, last = keyset_page(Event.objects.all(), after=after, size=limit, order="position")
        return {"results": changes(found), "next": self.link("after", last)}
