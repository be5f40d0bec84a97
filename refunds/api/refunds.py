from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api import examples
from refunds.api.balances import AdjustmentBody, AdjustmentReply, RestBody
from refunds.api.endpoints import Endpoints, PageQuery, endpoint, existing, page_of
from refunds.api.findings import FindingBody, FindingReply
from refunds.api.parsing import OPTIONAL, Input, Text
from refunds.api.replies import RefundReply, TimelineEntryReply
from refunds.domain import rights
from refunds.domain.errors import InvalidInput
from refunds.domain.intent import MAX_REASON_LENGTH, make_intent
from refunds.domain.money import Money
from refunds.domain.reasons import STANDARD_CODES
from refunds.domain.states import State
from refunds.domain.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from refunds.models import Account, Adjustment, Finding, Refund
from refunds.queries import search
from refunds.queries.account_names import current_name
from refunds.queries.refunds import matching, shown
from refunds.queries.rows import get_or_refuse
from refunds.queries.timeline import readable_by, timeline
from refunds.services import approving, findings, lookups, replaying, requesting
from refunds.services.adjustments import record_adjustment

_NAME = f"Up to {MAX_NAME_LENGTH} characters."
_AMOUNT = 'A decimal string in major units, such as "12.50". It is never rounded.'
_CORRECTION = "It can change only if every attempt so far was definitely refused."
_CODES = f"One of {', '.join(STANDARD_CODES)}, or of the config's `reason_codes`."
_MOMENT = "Inclusive. A whole day in the desk's time zone (YYYY-MM-DD), or an ISO 8601 time."
_OPTIONS = "What only one provider takes: see its page in the docs."


@extend_schema_serializer(examples=[OpenApiExample("A return", examples.REQUEST)])
class RefundBody(Input):
    reference = Text(help_text=f"Your name for this one refund, unique for ever. {_NAME}")
    account = Text(help_text="An account in the desk's config.")
    payment = Text(help_text="The provider's id of the payment.")
    amount = Text(help_text=_AMOUNT)
    currency = Text(help_text="An ISO 4217 code.")
    reason = Text(help_text=f"Up to {MAX_REASON_LENGTH} characters.")
    reason_code = Text(**OPTIONAL, help_text=_CODES)
    on_behalf_of = Text(
        **OPTIONAL,
        help_text="Who asked, and so cannot approve: a user's name, or anyone's email address.",
    )
    customer = Text(**OPTIONAL, help_text=_NAME)
    customer_email = Text(**OPTIONAL, help_text="One address. It is kept in lower case.")
    order = Text(**OPTIONAL, help_text=_NAME)
    metadata = serializers.DictField(**OPTIONAL, help_text="Yours. It never goes to the provider.")
    provider_options = serializers.DictField(**OPTIONAL, help_text=_OPTIONS)


@extend_schema_serializer(examples=[OpenApiExample("A corrected amount", {"amount": "80.00"})])
class ReplacementBody(Input):
    account = Text(**OPTIONAL, help_text=_CORRECTION)
    payment = Text(**OPTIONAL, help_text=_CORRECTION)
    amount = Text(**OPTIONAL, help_text=_AMOUNT)
    currency = Text(**OPTIONAL, help_text="Only with `amount`.")
    reason = Text(**OPTIONAL)
    provider_options = serializers.DictField(**OPTIONAL, help_text=_OPTIONS)


@extend_schema_serializer(examples=[OpenApiExample("A note", {"note": "Checked with the depot"})])
class NoteBody(Input):
    aliases = {"reason": "note"}
    note = Text(**OPTIONAL, help_text=f"Up to {MAX_NOTE_LENGTH} characters.")


class ConsentBody(NoteBody):
    seen = serializers.ListField(
        child=Text(),
        **OPTIONAL,
        help_text="The ids of the concerns that the approver was shown. Any other holds the "
        "refund. Left out: those that the refund showed before this call.",
    )


class RefundQuery(PageQuery):
    reference = Text(required=False, help_text="In any letter case. Gives every generation.")
    state = serializers.ChoiceField(list(State), required=False)
    account = Text(required=False, validators=[existing(Account)])
    payment = Text(required=False, help_text="An id under which the desk knows the payment.")
    batch = serializers.UUIDField(required=False)
    reason_code = Text(required=False)
    created_from = Text(required=False, help_text=_MOMENT)
    created_to = Text(required=False, help_text=_MOMENT)
    q = Text(
        required=False,
        max_length=MAX_NAME_LENGTH,
        help_text="Parts of a reference, order, customer or metadata value; an amount; an id.",
    )


class Refunds(Endpoints):
    @endpoint(rights.REQUEST, body=RefundBody, reply=RefundReply, statuses=(201, 200))
    def create(self, amount: str, currency: str, **fields: Any) -> tuple[Refund, int]:
        """Request a refund.

        The same request again gives 200 and the newest generation, so repeat it until you hear.
        409 means that the reference is taken by another account, payment, amount or currency.
        """
        fields["account"] = current_name(fields["account"])
        intent = make_intent(money=Money.parse(amount, currency), **fields)
        return _stored(requesting.request_refund(intent=intent, actor=self.actor))

    @endpoint(rights.READ_REFUNDS, query=RefundQuery, reply=page_of(RefundReply))
    def list(
        self, limit: int, cursor: UUID | None = None, q: str = "", **filters: Any
    ) -> dict[str, Any]:
        """List refunds, newest first."""
        rows = matching(**filters)
        rows = search.one_page(rows, q, after=cursor, size=limit) if q else rows
        return self.page(shown(rows), limit=limit, cursor=cursor)

    @endpoint(rights.READ_REFUNDS, reply=RefundReply)
    def retrieve(self, id: UUID) -> Refund:
        """Get a refund."""
        return get_or_refuse(shown(), pk=id)

    @endpoint(rights.READ_REFUNDS, reply=page_of(TimelineEntryReply))
    def timeline(self, id: UUID) -> dict[str, Any]:
        """Get all that happened to a refund.

        Oldest first, over every generation of its reference, on one page.
        """
        entries = timeline(get_or_refuse(Refund, pk=id))
        return {"results": readable_by(self.actor, entries), "next": None}

    @endpoint(rights.APPROVE, body=ConsentBody, reply=RefundReply)
    def approve(self, id: UUID, **fields: Any) -> Refund:
        """Approve a refund.

        It takes a person who is neither the requester nor the one it was requested for.
        """
        approving.approve_refund(refund_id=id, actor=self.actor, **fields)
        return get_or_refuse(shown(), pk=id)

    @endpoint(rights.REJECT, body=NoteBody, reply=RefundReply)
    def reject(self, id: UUID, **fields: Any) -> Refund:
        """Reject a refund that awaits approval."""
        approving.reject_refund(refund_id=id, actor=self.actor, **fields)
        return get_or_refuse(shown(), pk=id)

    @endpoint(rights.RELEASE, body=ConsentBody, reply=RefundReply)
    def release(self, id: UUID, **fields: Any) -> Refund:
        """Release a held refund."""
        approving.release_refund(refund_id=id, actor=self.actor, **fields)
        return get_or_refuse(shown(), pk=id)

    @endpoint(rights.CANCEL, body=NoteBody, reply=RefundReply)
    def cancel(self, id: UUID, **fields: Any) -> Refund:
        """Cancel a refund that has not been sent.

        A requester cancels only what was requested by them or for them.
        """
        approving.cancel_refund(refund_id=id, actor=self.actor, **fields)
        return get_or_refuse(shown(), pk=id)

    @endpoint(rights.REPLACE, body=ReplacementBody, reply=RefundReply, statuses=(201, 200))
    def replace(
        self, id: UUID, amount: str | None = None, currency: str = "", **fields: Any
    ) -> tuple[Refund, int]:
        """Replace a failed, rejected or cancelled refund.

        The next generation has a new key and needs new approvals. What is left out carries over.
        Another payment or account always needs a person's approval.
        A requester replaces only what was requested by them or for them.
        """
        if fields.get("account"):
            fields["account"] = current_name(fields["account"])
        if amount is not None:
            currency = currency or get_or_refuse(Refund, pk=id).currency
            fields["money"] = Money.parse(amount, currency)
        elif currency:
            raise InvalidInput("required", "A currency needs an amount with it.", field="amount")
        return _stored(requesting.replace_refund(refund_id=id, actor=self.actor, **fields))

    @endpoint(rights.LOOK_UP, body=Input, reply=RefundReply)
    def lookup(self, id: UUID) -> Refund:
        """Ask the provider now.

        A provider that is down also gives 200, and the timeline says so.
        """
        lookups.look_up(refund_id=id, actor=self.actor)
        return get_or_refuse(shown(), pk=id)

    @endpoint(rights.REPLAY, body=Input, reply=RefundReply)
    def replay(self, id: UUID) -> Refund:
        """Look up, then send the stored request again under the same key.

        409 says why that is not safe. A provider that is down gives 200, and the timeline says so.
        """
        replaying.replay(refund_id=id, actor=self.actor)
        return get_or_refuse(shown(), pk=id)

    @endpoint(rights.RECORD_FINDING, body=FindingBody, reply=FindingReply, statuses=(201,))
    def findings(self, id: UUID, **fields: Any) -> Finding:
        """Record whether a refund in doubt was made.

        It changes nothing until another person confirms it.
        """
        return findings.record_finding(refund_id=id, actor=self.actor, **fields)

    @endpoint(
        rights.RECORD_ADJUSTMENT, body=AdjustmentBody, reply=AdjustmentReply, statuses=(201, 200)
    )
    def adjustments(self, id: UUID, **fields: Any) -> tuple[Adjustment, int]:
        """Record that part of a balance was paid another way, waived, recovered or written off.

        It counts once another person confirms it. Until then, paying another way or waiving holds
        any try that is not yet sent. 409 if the balance or a refund's state does not allow it.
        """
        recorded = record_adjustment(refund_id=id, actor=self.actor, **fields)
        return recorded.adjustment, 201 if recorded.is_new else 200

    @endpoint(rights.REPLACE, body=RestBody, reply=RefundReply, statuses=(201, 200))
    def pay_the_rest(self, id: UUID, amount: str | None = None) -> tuple[Refund, int]:
        """Request what is outstanding on a reference that was paid in part.

        The request has a linked reference of its own, and needs a person's approval.
        """
        currency = get_or_refuse(Refund, pk=id).currency
        money = None if amount is None else Money.parse(amount, currency)
        return _stored(requesting.pay_the_rest(refund_id=id, actor=self.actor, money=money))


def _stored(requested: requesting.Requested) -> tuple[Refund, int]:
    return get_or_refuse(shown(), pk=requested.refund.pk), 201 if requested.is_new else 200
