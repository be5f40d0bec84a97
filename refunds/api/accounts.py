from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from refunds.api.endpoints import Endpoints, Reply, endpoint, page_of
from refunds.api.parsing import OPTIONAL, Input, Text
from refunds.api.replies import Moment, TextOrNull
from refunds.domain import rights
from refunds.models import Account
from refunds.queries.restores import approvers
from refunds.queries.rows import get_or_refuse
from refunds.services import accounts

_SHOWN = Account.objects.select_related("early_resume_by").order_by("name")


@extend_schema_serializer(examples=[OpenApiExample("A reason", {"reason": "Changing the key"})])
class PauseBody(Input):
    aliases = {"note": "reason"}
    reason = Text(**OPTIONAL)


class AccountReply(Reply):
    name = serializers.CharField()
    provider = serializers.CharField()
    mode = serializers.CharField(help_text="`sole`, `shared` or `watch`.")
    configured = serializers.BooleanField(source="is_configured")
    paused = serializers.BooleanField()
    paused_at = Moment(allow_null=True)
    paused_by = TextOrNull()
    pause_reason = TextOrNull()
    trouble = TextOrNull(help_text="What is wrong with calls to the provider.")
    last_answer_at = Moment(allow_null=True)
    restored_at = Moment(allow_null=True, help_text="Set while it waits after a restore.")
    early_resume_by = TextOrNull(help_text="Who has proposed to end that wait.")
    may_approve = serializers.SerializerMethodField(
        help_text="During that wait, who may approve. A backup can bring back a disabled user."
    )

    def get_may_approve(self, account: Account) -> list[str] | None:
        return [each.username for each in approvers()] if account.restored_at else None


class Accounts(Endpoints):
    lookup_url_kwarg = "name"
    lookup_value_converter = "slug"

    @endpoint(rights.READ_REFUNDS, reply=page_of(AccountReply))
    def list(self) -> dict[str, Any]:
        """List the accounts, all on one page."""
        return {"results": _SHOWN.all(), "next": None}

    @endpoint(rights.READ_REFUNDS, reply=AccountReply)
    def retrieve(self, name: str) -> Account:
        """Get an account."""
        return get_or_refuse(_SHOWN, pk=name)

    @endpoint(rights.PAUSE, body=PauseBody, reply=AccountReply)
    def pause(self, name: str, reason: str = "") -> Account:
        """Stop sends and replays.

        Requests, approvals and lookups go on.
        """
        return accounts.pause_account(name=name, actor=self.actor, reason=reason)

    @endpoint(rights.RESUME, body=Input, reply=AccountReply)
    def resume(self, name: str) -> Account:
        """Send again.

        409 while the account waits after a restore.
        """
        return accounts.resume_account(name=name, actor=self.actor)

    @endpoint(rights.END_RESTORE_WAIT, body=Input, reply=AccountReply)
    def end_restore_wait(self, name: str) -> Account:
        """End the wait after a restore early.

        It needs a sweep or report since the restore. The first call proposes, and another
        person's call resumes the account.
        """
        return accounts.end_restore_wait(name=name, actor=self.actor)
