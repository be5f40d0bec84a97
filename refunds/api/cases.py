from typing import Any
from uuid import UUID

from django.db.models import Prefetch
from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api.endpoints import Endpoints, PageQuery, Reply, endpoint, existing, page_of
from refunds.api.parsing import OPTIONAL, Input, Text
from refunds.api.replies import Moment, TextOrNull
from refunds.domain import rights
from refunds.domain.cases import CaseKind, Resolution
from refunds.domain.errors import InvalidInput
from refunds.models import Account, Case, CaseNote, User
from refunds.queries.rows import get_or_refuse
from refunds.services import cases

_SHOWN = Case.objects.select_related("owner", "closed_by", "seconded_by").prefetch_related(
    Prefetch("notes", CaseNote.objects.select_related("author").order_by("pk"))
)
_CLOSING = {"resolution": "paid_another_way", "note": "Bank transfer of 12 March"}


@extend_schema_serializer(examples=[OpenApiExample("To a colleague", {"owner": "maria"})])
class AssignmentBody(Input):
    aliases = {"assignee": "owner", "user": "owner"}
    nullable = ("owner",)
    owner = Text(**OPTIONAL, help_text="A user's name. Left out: you. Null: nobody.")


@extend_schema_serializer(examples=[OpenApiExample("A note", {"text": "Asked the provider"})])
class CaseNoteBody(Input):
    aliases = {"note": "text"}
    text = Text()


@extend_schema_serializer(examples=[OpenApiExample("As read", {"seen": "9f2c41d07b6e8a35"})])
class SeenCaseBody(Input):
    seen = Text(**OPTIONAL, help_text="The case's `version` as you read it. 409 if it has changed.")


@extend_schema_serializer(examples=[OpenApiExample("Paid another way", _CLOSING)])
class ClosingBody(SeenCaseBody):
    aliases = {"reason": "note"}
    resolution = Text(
        **OPTIONAL,
        help_text="For a failed refund, `paid_another_way` or `not_owed`. Otherwise `reviewed`, "
        "which is the default.",
    )
    note = Text(**OPTIONAL)


class CaseNoteReply(Reply):
    id = serializers.UUIDField()
    author = serializers.CharField()
    text = serializers.CharField()
    created_at = Moment()


class CaseReply(Reply):
    id = serializers.UUIDField()
    kind = serializers.ChoiceField(list(CaseKind))
    open = serializers.BooleanField(source="is_open")
    summary = serializers.CharField()
    version = serializers.CharField(help_text="Changes with the summary, and with any proposal.")
    account = serializers.CharField(source="account_id")
    refund = serializers.UUIDField(source="refund_id", allow_null=True)
    amount = TextOrNull(source="money.decimal", help_text="What is at risk.")
    currency = TextOrNull()
    owner = TextOrNull()
    notes = CaseNoteReply(many=True)
    resolution = TextOrNull(help_text="On an open case: proposed, and awaiting a second person.")
    closing_note = TextOrNull()
    closed_by = TextOrNull()
    seconded_by = TextOrNull()
    opened_at = Moment()
    closed_at = Moment(allow_null=True)


class CaseQuery(PageQuery):
    open = serializers.BooleanField(required=False)
    refund = serializers.UUIDField(required=False)
    kind = serializers.ChoiceField(list(CaseKind), required=False)
    account = Text(required=False, validators=[existing(Account)])


class Cases(Endpoints):
    @endpoint(rights.READ_BACK_OFFICE, query=CaseQuery, reply=page_of(CaseReply))
    def list(self, limit: int, cursor: UUID | None = None, **filters: Any) -> dict[str, Any]:
        """List cases, newest first."""
        if "open" in filters:
            filters["closed_at__isnull"] = filters.pop("open")
        return self.page(_SHOWN.filter(**filters), limit=limit, cursor=cursor)

    @endpoint(rights.READ_BACK_OFFICE, reply=CaseReply)
    def retrieve(self, id: UUID) -> Case:
        """Get a case."""
        return get_or_refuse(_SHOWN, pk=id)

    @endpoint(rights.ASSIGN_CASE, body=AssignmentBody, reply=CaseReply)
    def assign(self, id: UUID, **fields: str | None) -> Case:
        """Give a case an owner."""
        name = fields.get("owner", self.actor.username)
        owner = User.objects.filter(username__iexact=name.strip()).first() if name else None
        if name and owner is None:
            raise InvalidInput("unknown_user", f"There is no user {name[:70]!r}.", field="owner")
        cases.assign_case(case_id=id, actor=self.actor, owner=owner)
        return get_or_refuse(_SHOWN, pk=id)

    @endpoint(rights.NOTE_CASE, body=CaseNoteBody, reply=CaseNoteReply, statuses=(201,))
    def notes(self, id: UUID, text: str) -> CaseNote:
        """Add a note to a case."""
        return cases.add_note(case_id=id, actor=self.actor, text=text)

    @endpoint(rights.CLOSE_CASE, body=ClosingBody, reply=CaseReply)
    def close(
        self, id: UUID, resolution: str = "", note: str = "", seen: str | None = None
    ) -> Case:
        """Close a case by hand.

        Where it takes two people, an operator's call proposes and leaves the case open. The same
        call by another operator, or by an approver, closes it. To agree in words of your own,
        send `seen`. 409: this kind closes by itself, or the case is not as you take it to be.
        """
        resolution = "_".join(resolution.lower().split())
        cases.close_case(
            case_id=id,
            actor=self.actor,
            resolution=resolution,
            note=note,
            seen=seen,
            # The payment's later approvers are shown this note.
            needs_note=resolution in (Resolution.NOT_OWED, Resolution.PAID_ANOTHER_WAY),
        )
        return get_or_refuse(_SHOWN, pk=id)

    @endpoint(rights.DISMISS, body=SeenCaseBody, reply=CaseReply)
    def withdraw_closing(self, id: UUID, seen: str | None = None) -> Case:
        """Turn down a proposal to close a case."""
        cases.withdraw_closing(case_id=id, actor=self.actor, seen=seen)
        return get_or_refuse(_SHOWN, pk=id)
