"""PayPal, Payments v2. A refund's payment is a capture."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import orjson
from pydantic import SecretStr, field_validator

from refunds.config.account import AccountSettings
from refunds.config.fields import BaseUrl, Secret
from refunds.domain.evidence import AccountFault, ObservedPayment, Outcome, Reply
from refunds.domain.merchants import Merchant, Mode
from refunds.domain.money import Money
from refunds.providers import signatures
from refunds.providers.base import (
    Adapter,
    Capabilities,
    NotFound,
    Options,
    RefundRequest,
    lookup,
    unless_forbidden,
)
from refunds.providers.checks import Option, require_currency, require_options, require_payment_id
from refunds.providers.events import Changes, Cursor, ProviderEvent, WebhookCheck
from refunds.providers.fetching import FetchedReport
from refunds.providers.http import Answer, CallFailed
from refunds.providers.oauth import OAuthClient, OAuthSettings
from refunds.providers.paypal import balance, changes, reading, webhooks
from refunds.providers.paypal.downloads import PayPalActivity, PayPalStatement
from refunds.providers.paypal.objects import (
    CURRENCIES,
    ID,
    Amount,
    Disputes,
    Error,
    Refund,
    write_value,
)
from refunds.providers.paypal.reports import PayPalDetail, PayPalSettlement
from refunds.providers.permissions import Permission

_SITES = {
    "https://api-m.paypal.com": "https://www.paypal.com",
    "https://api-m.sandbox.paypal.com": "https://www.sandbox.paypal.com",
}
_OPTIONS = {
    "note_to_payer": Option(
        lambda note: isinstance(note, str) and len(note) <= 255 and note.splitlines() == [note],
        "one line of 1 to 255 characters",
    )
}
# These outlast the request. The payee is the merchant; a payer's locked account is one refund's.
_ACCOUNT_FAULTS = {
    "INVALID_ACCOUNT_STATUS": AccountFault.RESTRICTED,
    "PAYEE_ACCOUNT_RESTRICTED": AccountFault.RESTRICTED,
    "PAYEE_ACCOUNT_LOCKED_OR_CLOSED": AccountFault.RESTRICTED,
    "REFUND_FAILED_INSUFFICIENT_FUNDS": AccountFault.BALANCE,
}
_NO_SUCH_ID = "0" * 17


class PayPalSettings(OAuthSettings):
    base_url: BaseUrl = "https://api-m.paypal.com"
    webhook_id: Secret | None = None

    @field_validator("webhook_secret")
    @classmethod
    def _is_unused(cls, secrets: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        if secrets:
            raise ValueError("has no use with PayPal; set webhook_id")
        return secrets


class PayPalAdapter(Adapter):
    settings: PayPalSettings
    settings_class = PayPalSettings
    report_formats = (PayPalSettlement, PayPalDetail, PayPalActivity, PayPalStatement)
    reports_need = "the app's feature Transaction search"
    request_id_header = "paypal-debug-id"
    capabilities = Capabilities(
        label="PayPal",
        has_lookup=True,
        mistake_refusals=(
            "INVALID_RESOURCE_ID",
            "REFUND_AMOUNT_EXCEEDED",
            "REFUND_CAPTURE_CURRENCY_MISMATCH",
        ),
        replay_window_seconds=5 * 3600,  # PayPal's documents say 6 hours, or 45 days.
        documents_key_retention=True,
        lists_changes=True,
        listing_misses_changes=True,
    )

    def __init__(self, settings: AccountSettings, *, pace: Callable[[], None]) -> None:
        super().__init__(settings, pace=pace)
        base_url = self.settings.base_url
        self._oauth = OAuthClient(self.http, self.settings, url=f"{base_url}/v1/oauth2/token")
        self._verifier = webhooks.Verifier(
            self.http, base_url=base_url, webhook_id=self.settings.webhook_id
        )

    @classmethod
    def validate(cls, *, payment_id: str, money: Money, options: Options) -> None:
        expected = "a PayPal capture's id, which is letters and digits"
        require_payment_id(payment_id, re.compile(ID), expected)
        require_currency(money, CURRENCIES, "PayPal")
        write_value(money)
        require_options(options, _OPTIONS, "PayPal")

    def build_request(
        self, *, key: str, payment_id: str, money: Money, options: Options
    ) -> RefundRequest:
        body = {
            "amount": {"value": write_value(money), "currency_code": money.currency},
            "invoice_id": key,
            "custom_id": key,
            **options,
        }
        capture = quote(payment_id, safe="")
        return RefundRequest(
            url=f"{self.settings.base_url}/v2/payments/captures/{capture}/refund",
            headers={
                "Content-Type": "application/json",
                "PayPal-Request-Id": key,
                "Prefer": "return=representation",
            },
            body=orjson.dumps(body).decode(),
        )

    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        return self._oauth.write(request, seconds_left)

    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        if answer.status in (200, 201):
            refund = Refund.read(answer.json())
            if refund.amount is None:  # PayPal's short reply. The refund exists, as it was sent.
                refund.amount = Amount.read(orjson.loads(request.body)["amount"])
            return self._refund_reply(refund.observed(request.url.split("/")[-2]), answer)
        # The capture was read just before, so a 403 is about the account and not the capture.
        unexecuted = answer.status in (401, 403, 429)
        error = Error.read_if_valid(answer.content)
        if error is None:
            return self._error_reply(Outcome.NOT_SENT if unexecuted else Outcome.UNKNOWN, answer)
        fault = next(filter(None, map(_ACCOUNT_FAULTS.get, error.issues)), None)
        if unexecuted:
            outcome = Outcome.NOT_SENT
        elif answer.status in (400, 404, 422) and "DUPLICATE_INVOICE_ID" not in error.issues:
            outcome = Outcome.NOT_SENT if fault else Outcome.REFUSED
        else:
            outcome = Outcome.UNKNOWN
        return self._error_reply(
            outcome,
            answer,
            code=error.code,
            message=error.sentence,
            fault=fault,
            request_id=error.debug_id,
        )

    @lookup
    def read_payment(
        self,
        payment_id: str,
        *,
        options: Options,
        known_refund_ids: Collection[str] = (),
        until_key: str = "",
    ) -> ObservedPayment:
        return reading.read_capture(
            self._get_of_payment, payment_id, known_refund_ids=known_refund_ids, until_key=until_key
        )

    @lookup
    def list_changes(
        self, *, since: datetime, cursor: Cursor | None, options: Options, now: datetime
    ) -> Changes:
        return changes.read_page(self._get, since=since, cursor=cursor, now=now)

    @lookup
    def fetch_period(
        self, *, since: datetime, until: datetime, earliest: datetime
    ) -> FetchedReport | None:
        return balance.fetch(self._get, since=since, until=until)

    def _probe(self) -> None:
        Disputes.read(self._get("/v1/customer/disputes?page_size=1"))

    def permissions(self) -> tuple[Permission, ...]:
        return (
            Permission("read captures", lambda: self._try_reading("payments/captures")),
            Permission("read orders", lambda: self._try_reading("checkout/orders")),
            Permission("read refunds", lambda: self._try_reading("payments/refunds")),
            Permission("list disputes (Customer disputes)", self._probe),
            Permission(
                "search transactions (Transaction search)",
                lambda: changes.read_merchant_id(self._get, now=datetime.now(UTC)),
            ),
            *super().permissions(),
        )

    def _try_reading(self, collection: str) -> None:
        """These have no list, so ask for one that does not exist. "Not found" is no refusal."""
        with suppress(NotFound):
            self._get(f"/v2/{collection}/{_NO_SUCH_ID}")

    @lookup
    def identify(self, *, now: datetime) -> Merchant | None:
        merchant_id = unless_forbidden(lambda: changes.read_merchant_id(self._get, now=now))
        mode: Mode = "test" if "sandbox" in self.settings.base_url else "live"
        return Merchant(merchant_id, mode) if merchant_id else None

    def verify_webhook(
        self, body: bytes, headers: Mapping[str, str], *, now: datetime
    ) -> WebhookCheck:
        return self._verifier.verify(body, signatures.lower_names(headers), now=now)

    def read_webhook(self, body: bytes) -> tuple[ProviderEvent, ...]:
        return webhooks.read(body)

    def link_to(self, *, payment_id: str, refund_id: str) -> str | None:
        site = _SITES.get(self.settings.base_url)
        return site and f"{site}/activity/payment/{quote(refund_id or payment_id, safe='')}"

    def _get_of_payment(self, path: str) -> Any:
        """A 403 may be about this one object, which is someone else's, or about all of its kind."""
        try:
            return self._get(path)
        except CallFailed as failure:
            one = re.fullmatch("/v2/(.+)/[^/]+", path)
            if one and failure.answer and failure.answer.status == 403:
                self._try_reading(one[1])
                failure.fault, failure.is_about_one_payment = None, True
            raise

    def _get(self, path: str) -> Any:
        answer = self._oauth.read(f"{self.settings.base_url}{path}", {})
        if answer.status == 200:
            return answer.json()
        error = Error.read_if_valid(answer.content)
        if error is None:
            raise self.read_failed(answer)
        failure = self.read_failed(answer, error.code, error.sentence)
        if answer.status == 404 and error.name == "RESOURCE_NOT_FOUND":
            raise NotFound(failure.detail, answer=answer)
        if answer.status == 401 and "INVALID_ACCOUNT_STATUS" in error.issues:
            failure.fault = AccountFault.RESTRICTED  # New credentials would not help.
        raise failure
