"""Fragment's native payments, over GraphQL."""

import base64
import hmac
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime

from refunds.domain.evidence import ObservedPayment, Outcome, Reply, Status
from refunds.domain.merchants import Merchant
from refunds.domain.money import Money
from refunds.providers import signatures
from refunds.providers.base import Capabilities, NotFound, Options, RefundRequest, lookup
from refunds.providers.checks import Option, require_currency, require_options, require_payment_id
from refunds.providers.events import Changes, Cursor, ProviderEvent, WebhookCheck
from refunds.providers.fragment import objects, webhooks
from refunds.providers.fragment.client import FragmentClient, judge_mutation
from refunds.providers.fragment.ledger import FIND_ENTRIES, FragmentLedger
from refunds.providers.http import Answer
from refunds.providers.permissions import Permission
from refunds.providers.wire import Unreadable

_SAFE_STRING = re.compile(r"(?!.*\{\{)[^/#:\x00-\x1f\x7f\ud800-\udfff]{1,255}")


def _is_parameters(value: object) -> bool:
    return (
        isinstance(value, dict)
        and len(value) <= 20
        and all(
            isinstance(text, str) and len(text) <= 500 and text.isprintable()
            for pair in value.items()
            for text in pair
        )
    )


_OPTIONS = {
    "parameters": Option(_is_parameters, "an object of at most 20 texts of up to 500 characters")
}


class FragmentAdapter(FragmentClient):
    capabilities = Capabilities(
        label="Fragment",
        has_lookup=True,
        replay_window_seconds=23 * 3600,  # 24 hours are assumed.
        documents_key_retention=False,
        keeps_own_ledger=True,
        replay_marker="isIkReplay",
        lists_changes=True,
        listing_misses_changes=True,
        listing_reads_everything=True,
        takes_postings=True,
    )

    @classmethod
    def validate(cls, *, payment_id: str, money: Money, options: Options) -> None:
        expected = "a Fragment payment's key, which holds no / # : or {{"
        require_payment_id(payment_id, _SAFE_STRING, expected)
        require_currency(money, ("USD",), "Fragment")
        require_options(options, _OPTIONS, "Fragment")

    def build_request(
        self, *, key: str, payment_id: str, money: Money, options: Options
    ) -> RefundRequest:
        target = {"ik": payment_id, "ledger": self.ledger_match}
        refund = {**options, "amount": str(money.minor)}
        return self.mutation(objects.REFUND_PAYMENT, key=key, target=target, refund=refund)

    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        judged = judge_mutation(answer, field="refundPayment", success="RefundPaymentResult")
        if judged.outcome is not Outcome.MADE:
            return self._error_reply(
                judged.outcome, answer, code=judged.code, message=judged.message
            )
        result = objects.RefundResult.read(judged.result)
        refund = result.refund.observed(result.payment_key)
        return self._refund_reply(refund, answer, replayed=result.isIkReplay)

    @lookup
    def read_payment(
        self,
        payment_id: str,
        *,
        options: Options,
        known_refund_ids: Collection[str] = (),
        until_key: str = "",
    ) -> ObservedPayment:
        target = {"ik": payment_id, "ledger": self.ledger_match}
        try:
            found, request_id = self.query(objects.READ_PAYMENT, "payment", target=target)
        except NotFound as missing:
            self._probe()  # A wrong ledger gets the same answer, and must not fail every refund.
            missing.no_such_payment = True
            raise
        payment = objects.Payment.read(found)
        if payment.ik != payment_id:
            raise Unreadable("it is about another payment")
        return payment.observed(request_id)

    @lookup
    def list_changes(
        self, *, since: datetime, cursor: Cursor | None, options: Options, now: datetime
    ) -> Changes:
        """Fragment filters by the payment's date only, and a new refund may be of any payment."""
        after = cursor["after"] if cursor else None
        found, request_id = self.query(
            objects.LIST_PAYMENTS, "ledger", ledger=self.ledger_match, after=after
        )
        page = objects.PaymentsPage.read(found)
        after = page.info.next_after(after)
        return Changes(
            refunds=tuple(
                refund
                for payment in page.payments
                for refund in payment.observed().refunds
                if refund.status is Status.FAILED or (refund.created_at or since) >= since
            ),
            cursor={"after": after} if after else None,
            request_id=request_id,
        )

    def _probe(self) -> None:
        self.query(objects.READ_LEDGER, "ledger", ledger=self.ledger_match)

    def permissions(self) -> tuple[Permission, ...]:
        def reading(query: str, **variables: object) -> Callable[[], object]:
            return lambda: self.query(query, "ledger", ledger=self.ledger_match, **variables)

        return (
            Permission("read payments and their refunds", reading(objects.LIST_PAYMENTS)),
            Permission("read ledger entries", reading(FIND_ENTRIES)),
            Permission(
                "make refunds (refundPayment)", why_untried="Only a real refund shows that."
            ),
            Permission("post entries (addLedgerEntry)", why_untried="Only a posting shows that."),
        )

    @lookup
    def identify(self, *, now: datetime) -> Merchant:
        found, _ = self.query(objects.READ_LEDGER, "ledger", ledger=self.ledger_match)
        return Merchant(objects.LedgerId.read(found).id)

    def verify_webhook(
        self, body: bytes, headers: Mapping[str, str], *, now: datetime
    ) -> WebhookCheck:
        keys = [webhooks.decode_secret(s.get_secret_value()) for s in self.settings.webhook_secret]
        if not keys:
            return signatures.NO_SECRET
        headers = signatures.lower_names(headers)
        event_id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
        if not signatures.is_fresh(timestamp, now):
            return signatures.STALE
        signed = f"{event_id}.{timestamp}.".encode(errors="replace") + body
        digests = (hmac.digest(key, signed, "sha256") for key in keys)
        expected = (f"v1,{base64.b64encode(digest).decode()}" for digest in digests)
        if not signatures.any_match(expected, headers.get("webhook-signature", "").split()):
            return signatures.BAD_SIGNATURE
        return signatures.genuine(event_id, body)

    def read_webhook(self, body: bytes) -> tuple[ProviderEvent, ...]:
        return webhooks.read(body, ledger=self.settings.ledger)

    def ledger(self) -> FragmentLedger:
        return FragmentLedger(self)
