from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api.endpoints import Endpoints, PageQuery, Reply, awaiting_answer, endpoint, page_of
from refunds.api.parsing import OPTIONAL, Input, Text
from refunds.api.replies import Moment, TextOrNull
from refunds.domain import rights
from refunds.models import Claim, Finding, Retraction
from refunds.queries.findings import findings_with_people
from refunds.queries.rows import get_or_refuse
from refunds.services import findings

_SHOWN = findings_with_people()
_EXAMPLE = {"outcome": "made", "evidence": "Ticket 8841", "provider_refund_id": "re_123"}


@extend_schema_serializer(examples=[OpenApiExample("It was made", _EXAMPLE)])
class FindingBody(Input):
    outcome = serializers.ChoiceField(list(Claim))
    evidence = Text(help_text="How you know.")
    provider_refund_id = Text(**OPTIONAL, help_text="Required with `made`.")
    replaces = serializers.UUIDField(**OPTIONAL, help_text="The waiting finding, to dismiss it.")


@extend_schema_serializer(examples=[OpenApiExample("A mistake", {"note": "Another order's id"})])
class RetractionBody(Input):
    aliases = {"reason": "note"}
    note = Text(help_text="Why the finding is wrong.")


class RetractionReply(Reply):
    id = serializers.UUIDField()
    finding = serializers.UUIDField(source="finding_id")
    note = serializers.CharField()
    proposed_by = serializers.CharField()
    proposed_at = Moment()
    confirmed_by = TextOrNull()
    confirmed_at = Moment(allow_null=True)
    dismissed_at = Moment(allow_null=True)


class FindingReply(Reply):
    id = serializers.UUIDField()
    refund = serializers.UUIDField(source="refund_id")
    outcome = serializers.ChoiceField(list(Claim))
    evidence = serializers.CharField()
    provider_refund_id = TextOrNull()
    recorded_by = serializers.CharField()
    recorded_at = Moment()
    confirmed_by = TextOrNull()
    confirmed_at = Moment(allow_null=True)
    dismissed_at = Moment(allow_null=True)
    retraction = RetractionReply(allow_null=True, help_text="Waiting, or confirmed.")


class FindingQuery(PageQuery):
    refund = serializers.UUIDField(required=False)
    open = serializers.BooleanField(required=False, help_text="Neither confirmed nor dismissed.")


class Findings(Endpoints):
    @endpoint(rights.READ_BACK_OFFICE, query=FindingQuery, reply=page_of(FindingReply))
    def list(self, limit: int, cursor: UUID | None = None, **filters: Any) -> dict[str, Any]:
        """List findings, newest first."""
        is_open = filters.pop("open", None)
        rows = awaiting_answer(_SHOWN.filter(**filters), is_open)
        return self.page(rows, limit=limit, cursor=cursor)

    @endpoint(rights.READ_BACK_OFFICE, reply=FindingReply)
    def retrieve(self, id: UUID) -> Finding:
        """Get a finding."""
        return get_or_refuse(_SHOWN, pk=id)

    @endpoint(rights.CONFIRM, body=Input, reply=FindingReply)
    def confirm(self, id: UUID) -> Finding:
        """Confirm another person's finding.

        The desk looks up once more first. 409 while that lookup fails, if it does not show the
        refund that "made" names, or if it is too early to say "not made".
        """
        return findings.confirm_finding(finding_id=id, actor=self.actor)

    @endpoint(rights.DISMISS, body=Input, reply=FindingReply)
    def dismiss(self, id: UUID) -> Finding:
        """Dismiss a finding that is not confirmed."""
        return findings.dismiss_finding(finding_id=id, actor=self.actor)

    @endpoint(
        rights.PROPOSE_RETRACTION, body=RetractionBody, reply=RetractionReply, statuses=(201,)
    )
    def retract(self, id: UUID, note: str) -> Retraction:
        """Propose to take back a confirmed finding.

        It changes nothing until another person confirms the retraction.
        """
        return findings.propose_retraction(finding_id=id, actor=self.actor, note=note)


class Retractions(Endpoints):
    @endpoint(rights.CONFIRM, body=Input, reply=RetractionReply)
    def confirm(self, id: UUID) -> Retraction:
        """Confirm another person's retraction of a finding.

        The refund is in doubt again, and what the finding booked is reversed. 409 if the provider
        has shown the refund since.
        """
        return findings.confirm_retraction(retraction_id=id, actor=self.actor)

    @endpoint(rights.DISMISS, body=Input, reply=RetractionReply)
    def dismiss(self, id: UUID) -> Retraction:
        """Dismiss a retraction that is not confirmed."""
        return findings.dismiss_retraction(retraction_id=id, actor=self.actor)
