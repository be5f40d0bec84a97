"""Fragment's native payments, over GraphQL."""

import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Any

from pydantic import SecretStr, field_validator

from refunds.config.account import AccountSettings
from refunds.config.fields import Label, Secret, Url
from refunds.domain.evidence import ObservedPayment, Outcome, Reply, Status
from refunds.domain.merchants import Merchant
from refunds.domain.money import Money
from refunds.providers import signatures
from refunds.providers.base import Capabilities, Options, RefundRequest
from refunds.providers.checks import Option, require_currency, require_options, require_payment_id
from refunds.providers.events import Changes, Cursor, ProviderEvent, WebhookCheck
from refunds.providers.fragment import graphql, objects, webhooks
from refunds.providers.fragment.ledger import FragmentLedger
from refunds.providers.http import Answer, CallFailed
from refunds.providers.oauth import OAuthClient
from refunds.providers.remote import HttpAdapter, lookup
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


class FragmentSettings(AccountSettings):
    auth_url: Url
    scope: Label
    client_id: Secret
    client_secret: Secret
    ledger: Label

    @field_validator("webhook_secret")
    @classmethod
    def _is_base64(cls, secrets: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        try:
            if all(webhooks.decode_secret(secret.get_secret_value()) for secret in secrets):
                return secrets
        except ValueError:
            pass
        raise ValueError("must be whsec_ followed by base64")


class FragmentAdapter(HttpAdapter):
    name = "fragment"
    settings: FragmentSettings
    settings_class = FragmentSettings
    request_id_header = "x-request-id"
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

    def __init__(self, settings: AccountSettings, *, pace: Callable[[], None]) -> None:
        super().__init__(settings, pace=pace)
        self.oauth = OAuthClient(
            self.http,
            url=self.settings.auth_url,
            client_id=self.settings.client_id,
            secret=self.settings.client_secret,
            form={
                "scope": self.settings.scope,
                "client_id": self.settings.client_id.get_secret_value(),
            },
        )
        self.ledger_match = {"ik": self.settings.ledger}

    @classmethod
    def validate(cls, *, payment_id: str, money: Money, options: Options) -> None:
        expected = "a Fragment payment's key, which holds no / # : or {{"
        require_payment_id(payment_id, _SAFE_STRING, expected)
        require_currency(money, ("USD",), "Fragment")
        require_options(options, _OPTIONS, "Fragment")

    def build_request(
        self, *, key: str, payment_id: str, money: Money, options: Options
    ) -> RefundRequest:
        return graphql.stored_request(
            self.settings.base_url,
            objects.REFUND_PAYMENT,
            key=key,
            target={"ik": payment_id, "ledger": self.ledger_match},
            refund={**options, "amount": str(money.minor)},
        )

    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        body = request.body.encode()
        return self.oauth.write(request.url, request.headers, body, seconds_left=seconds_left)

    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        judged = graphql.judge_mutation(
            answer, field="refundPayment", success="RefundPaymentResult"
        )
        if judged.outcome is not Outcome.MADE:
            return self._not_made(judged.outcome, answer, code=judged.code, message=judged.message)
        result = objects.RefundResult.read(judged.result)
        return self._made(result.refund.seen(result.payment.ik), answer, replayed=result.isIkReplay)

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
        found, request_id = self.query(objects.READ_PAYMENT, "payment", target=target)
        payment = objects.Payment.read(found)
        if payment.ik != payment_id:
            raise Unreadable("it is about another payment")
        return payment.seen(request_id)

    @lookup
    def list_changes(
        self,
        *,
        since: datetime,
        cursor: Cursor | None = None,
        options: Options | None = None,
        now: datetime | None = None,
    ) -> Changes:
        """Fragment filters by the payment's date only, and a new refund may be of any payment."""
        after = cursor["after"] if cursor else None
        found, request_id = self.query(
            objects.LIST_PAYMENTS, "ledger", ledger=self.ledger_match, after=after
        )
        payments = objects.Ledger.read(found).payments
        after = payments.pageInfo.next_after(after)
        return Changes(
            refunds=tuple(
                refund
                for payment in payments.nodes
                for refund in payment.seen().refunds
                if refund.status is Status.FAILED or (refund.created_at or since) >= since
            ),
            cursor={"after": after} if after else None,
            request_id=request_id,
        )

    def _probe(self) -> None:
        self.query(objects.READ_LEDGER, "ledger", ledger=self.ledger_match)

    @lookup
    def identify(self, *, now: datetime) -> Merchant:
        found, _ = self.query(objects.READ_LEDGER, "ledger", ledger=self.ledger_match)
        return Merchant(objects.LedgerId.read(found).id)

    def verify_webhook(
        self, body: bytes, headers: Mapping[str, str], *, now: datetime
    ) -> WebhookCheck:
        secrets = [secret.get_secret_value() for secret in self.settings.webhook_secret]
        if not secrets:
            return signatures.NO_SECRET
        return webhooks.verify(body, signatures.lower_names(headers), secrets=secrets, now=now)

    def read_webhook(self, body: bytes) -> tuple[ProviderEvent, ...]:
        return webhooks.read(body, ledger=self.settings.ledger)

    def ledger(self) -> FragmentLedger:
        return FragmentLedger(self)

    def query(self, query: str, field: str, **variables: Any) -> tuple[Any, str]:
        """One field and the request's id. Null is a failed lookup, and never a miss."""
        body = graphql.encode(query, **variables)
        answer = self.oauth.read(self.settings.base_url, graphql.HEADERS, body)
        envelope = graphql.Envelope.read_if_valid(answer.content)
        if answer.status != 200 or (envelope and envelope.errors):
            raise self.read_failed(answer, message=envelope.message if envelope else "")
        if envelope is None or envelope.data is None:
            raise Unreadable("it holds no GraphQL data")
        if envelope.data.get(field) is None:
            detail = f"Fragment shows no {field} with this key."
            is_missing = field == "payment" and field in envelope.data
            raise CallFailed(detail, answer=answer, no_such_payment=is_missing)
        return envelope.data[field], self.request_id(answer)
