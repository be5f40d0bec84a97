from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api.endpoints import Endpoints, PageQuery, Reply, endpoint, one, page_of
from refunds.api.parsing import OPTIONAL, Input, Text
from refunds.api.replies import Moment, TextOrNull
from refunds.domain.roles import BACK_OFFICE, Role
from refunds.models import Claim, Finding
from refunds.operations import findings

_SHOWN = Finding.objects.select_related("recorded_by", "confirmed_by")
_EXAMPLE = {"outcome": "made", "evidence": "Ticket 8841", "provider_refund_id": "re_123"}


@extend_schema_serializer(examples=[OpenApiExample("It was made", _EXAMPLE)])
class FindingBody(Input):
    outcome = serializers.ChoiceField(list(Claim))
    evidence = Text(help_text="How you know.")
    provider_refund_id = Text(**OPTIONAL, help_text="Required with `made`.")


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


class FindingQuery(PageQuery):
    refund = serializers.UUIDField(required=False)
    open = serializers.BooleanField(required=False, help_text="Neither confirmed nor dismissed.")


class Findings(Endpoints):
    @endpoint(*BACK_OFFICE, query=FindingQuery, reply=page_of(FindingReply))
    def list(
        self, limit: int, cursor: UUID | None = None, open: bool | None = None, **exact: Any
    ) -> dict[str, Any]:
        """List findings, newest first."""
        rows = _SHOWN.filter(**exact)
        if open is not None:
            rows = (rows.filter if open else rows.exclude)(confirmed_at=None, dismissed_at=None)
        return self.page(rows, limit=limit, cursor=cursor)

    @endpoint(*BACK_OFFICE, reply=FindingReply)
    def retrieve(self, id: UUID) -> Finding:
        """Get a finding."""
        return one(_SHOWN, id)

    @endpoint(Role.OPERATOR, Role.APPROVER, body=Input, reply=FindingReply)
    def confirm(self, id: UUID) -> Finding:
        """Confirm another person's finding.

        The desk looks up once more first. "Not made" gives 409 until the quiet period is over,
        and while that lookup fails.
        """
        return findings.confirm_finding(finding_id=id, actor=self.actor)

    @endpoint(Role.OPERATOR, Role.APPROVER, body=Input, reply=FindingReply)
    def dismiss(self, id: UUID) -> Finding:
        """Dismiss a finding that is not confirmed."""
        return findings.dismiss_finding(finding_id=id, actor=self.actor)
