from collections.abc import Sequence
from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api.endpoints import Endpoints, PageQuery, Reply, endpoint, page_of
from refunds.api.parsing import OPTIONAL, Input, Text
from refunds.api.replies import Moment
from refunds.domain import rights
from refunds.models import Batch
from refunds.queries import batch_outcomes, batches
from refunds.services.batches import deciding


@extend_schema_serializer(examples=[OpenApiExample("With a note", {"note": "Event cancelled"})])
class BatchNoteBody(Input):
    note = Text(**OPTIONAL)


@extend_schema_serializer(examples=[OpenApiExample("Accept no exception", {"seen": []})])
class BatchApprovalBody(BatchNoteBody):
    seen = serializers.ListField(
        child=Text(), **OPTIONAL, help_text="The ids of the exceptions that you accept."
    )


class BatchTotalReply(Reply):
    amount = serializers.CharField(source="decimal")
    currency = serializers.CharField()


class BatchShareReply(Reply):
    count = serializers.IntegerField(
        help_text="A row counts once, although its money may be split."
    )
    totals = BatchTotalReply(many=True)


class BatchExceptionReply(Reply):
    id = serializers.CharField(help_text="Pass it in `seen` when approving.")
    refund = serializers.UUIDField(source="refund.pk")
    reference = serializers.CharField(source="refund.reference")
    message = serializers.CharField(source="sentence")


class BatchRejectionReply(Reply):
    rejected_by = serializers.CharField()
    note = serializers.CharField(source="rejection_note")
    count = serializers.IntegerField()


class BatchReply(Reply):
    id = serializers.UUIDField(source="batch.pk")
    name = serializers.CharField(source="batch.name")
    count = serializers.IntegerField(source="batch.size")
    totals = BatchTotalReply(many=True, source="batch.totals")
    approvals_needed = serializers.IntegerField(
        source="batch.least_approvals", help_text="For its total. A refund may need more."
    )
    states = serializers.DictField(
        child=serializers.IntegerField(), help_text="How many of its refunds are in each state."
    )
    outcomes = serializers.DictField(
        child=BatchShareReply(),
        help_text="What became of its rows, with their replacements and adjustments: "
        f"{', '.join(batch_outcomes.Outcome)}.",
    )
    working = serializers.BooleanField(help_text="A decision has yet to reach all its refunds.")
    requested_by = serializers.CharField(source="batch.requested_by")
    created_at = Moment(source="batch.created_at")


class BatchDetailReply(BatchReply):
    unread = serializers.IntegerField(
        source="awaiting.unread", help_text="Awaiting refunds whose payment is not read yet."
    )
    unchecked = serializers.IntegerField(
        source="awaiting.unchecked", help_text="Awaiting refunds whose payment cannot be read."
    )
    exceptions = BatchExceptionReply(
        many=True,
        source="awaiting.exceptions",
        help_text=f"Of the first {batches.MAX_EXCEPTIONS_SHOWN} awaiting refunds that have any.",
    )
    earlier_rejections = BatchRejectionReply(
        many=True,
        source="awaiting.earlier_rejections",
        help_text=f"Of the refunds that it replaces. `{batches.EARLIER_REJECTIONS}` in `seen` "
        "accepts them all.",
    )
    refunds_with_exceptions = serializers.IntegerField(source="awaiting.exceptional")


def _shown(found: Sequence[Batch]) -> list[dict[str, Any]]:
    due = deciding.due_decisions().filter(batch__in=found)
    working = set(due.values_list("batch", flat=True))  # First: false must mean final counts.
    states = batches.states_of(found)
    outcomes = batch_outcomes.of_batches([batch.pk for batch in found])
    return [
        {
            "batch": batch,
            "states": states[batch.pk],
            "outcomes": outcomes[batch.pk],
            "working": batch.pk in working,
            "awaiting": batches.awaiting(batch),
        }
        for batch in found
    ]


class Batches(Endpoints):
    @endpoint(rights.READ_REFUNDS, query=PageQuery, reply=page_of(BatchReply))
    def list(self, limit: int, cursor: UUID | None = None) -> dict[str, Any]:
        """List batches, newest first."""
        page = self.page(Batch.objects.select_related("requested_by"), limit=limit, cursor=cursor)
        return page | {"results": _shown(page["results"])}

    @endpoint(rights.READ_REFUNDS, reply=BatchDetailReply)
    def retrieve(self, id: UUID) -> dict[str, Any]:
        """Get a batch, with its exceptions.

        `refunds/?batch=ID` lists its refunds.
        """
        return _shown([batches.get(id)])[0]

    @endpoint(rights.APPROVE, body=BatchApprovalBody, reply=BatchDetailReply)
    def approve(self, id: UUID, note: str = "", seen: Sequence[str] = ()) -> dict[str, Any]:
        """Approve the refunds of a batch that await your approval.

        A refund with an exception that is not in `seen` is held. The worker finishes a large
        batch, and `working` is true until then.
        """
        batch = deciding.approve_batch(batch_id=id, actor=self.actor, note=note, seen=seen)
        return _shown([batch])[0]

    @endpoint(rights.REJECT, body=BatchNoteBody, reply=BatchDetailReply)
    def reject(self, id: UUID, note: str = "") -> dict[str, Any]:
        """Reject the refunds of a batch that await approval."""
        return _shown([deciding.reject_batch(batch_id=id, actor=self.actor, note=note)])[0]

    @endpoint(rights.CANCEL, body=BatchNoteBody, reply=BatchDetailReply)
    def cancel(self, id: UUID, note: str = "") -> dict[str, Any]:
        """Cancel the refunds of a batch that are still unsent."""
        return _shown([deciding.cancel_batch(batch_id=id, actor=self.actor, note=note)])[0]
