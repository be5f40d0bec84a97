"""Adyen, Checkout API v72. It acknowledges a refund, and tells the outcome later by webhook."""

import base64
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Self
from urllib.parse import quote, urlsplit

import orjson
from pydantic import SecretStr, StrictBool, field_validator, model_validator

from refunds.config.account import AccountSettings
from refunds.config.fields import Label, Secret
from refunds.domain.evidence import ObservedRefund, Outcome, Reply, Status
from refunds.domain.merchants import Merchant
from refunds.domain.money import Money
from refunds.providers import signatures
from refunds.providers.adyen import downloads, webhooks
from refunds.providers.adyen.objects import REFERENCE, UNITS, Amount, Error, Receipt
from refunds.providers.adyen.options import FOR_REASON, OPTIONS
from refunds.providers.adyen.reports import AdyenAccounting, AdyenSettlement
from refunds.providers.base import Adapter, Capabilities, Options, RefundRequest, lookup
from refunds.providers.checks import require_options, require_payment_id
from refunds.providers.events import ProviderEvent, WebhookCheck
from refunds.providers.fetching import FetchedReport
from refunds.providers.http import Answer, no_deadline
from refunds.providers.permissions import Permission
from refunds.providers.wire import Unreadable

API_VERSION = "v72"
_KEY_IN_USE, _KEY_STORE_DOWN = "704", "703"
_JSON = {"Content-Type": "application/json"}


class AdyenSettings(AccountSettings):
    api_key: Secret
    report_api_key: Secret | None = None  # A Report user's. Default: api_key.
    merchant_account: Label
    live: StrictBool | None = None  # Default: whether base_url is one of Adyen's live hosts.
    webhook_user: Label | None = None
    webhook_password: Secret | None = None

    @field_validator("webhook_secret")
    @classmethod
    def _is_hex(cls, keys: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        if not all(re.fullmatch(r"([0-9A-Fa-f]{2})+", key.get_secret_value()) for key in keys):
            raise ValueError("must be Adyen's HMAC key, in hexadecimal")
        return keys

    @field_validator("base_url")
    @classmethod
    def _has_no_version(cls, url: str) -> str:
        if re.search(r"/v[0-9]+$", url):
            raise ValueError("must not end in the API's version")
        return url

    @model_validator(mode="after")
    def _basic_auth_is_whole(self) -> Self:
        if (self.webhook_user is None) != (self.webhook_password is None):
            raise ValueError("webhook_user and webhook_password go together")
        return self

    @property
    def is_live(self) -> bool:
        if self.live is not None:
            return self.live
        return "checkout-live" in (urlsplit(self.base_url).hostname or "")


class AdyenAdapter(Adapter):
    settings: AdyenSettings
    settings_class = AdyenSettings
    report_formats = (AdyenSettlement, AdyenAccounting)
    reports_need = "a Report user with the Merchant Report Download role, in report_api_key"
    announces_reports = True
    options_for_reason = FOR_REASON
    request_id_header = "pspreference"
    webhook_acknowledgement = b"[accepted]"  # Only endpoints set up the older way need it.
    capabilities = Capabilities(
        label="Adyen",
        has_lookup=False,
        why_no_lookup=(
            "Adyen has no call that reads a refund. "
            "The outcome comes by webhook, and later in a settlement report."
        ),
        report_lag_seconds=3 * 86400,
        replay_window_seconds=7 * 86400 - 6 * 3600,
        documents_key_retention=True,
        repairable_failures=("REFUND_FAILED", "RefundFailed"),
        mistake_refusals=(
            "137",  # An invalid amount.
            "167",  # No such payment.
            # These two come by webhook.
            "Requested refund amount too high",
            "Modification in different currency than authorisation",
        ),
        merchant_setting="merchant_account",
    )

    @classmethod
    def validate(cls, *, payment_id: str, money: Money, options: Options) -> None:
        expected = "an Adyen PSP reference, which is letters and digits"
        require_payment_id(payment_id, re.compile(REFERENCE), expected)
        UNITS.write(money)
        require_options(options, OPTIONS, "Adyen")

    def build_request(
        self, *, key: str, payment_id: str, money: Money, options: Options
    ) -> RefundRequest:
        body = {
            "merchantAccount": self.settings.merchant_account,
            "amount": {"currency": money.currency, "value": UNITS.write(money)},
            "reference": key,
            **orjson.loads(orjson.dumps(dict(options), option=orjson.OPT_SORT_KEYS)),
        }
        return RefundRequest(
            url=self._url(f"payments/{quote(payment_id, safe='')}/refunds"),
            headers={**_JSON, "Idempotency-Key": key},
            body=orjson.dumps(body).decode(),
        )

    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        headers = {**request.headers, "X-API-Key": self.settings.api_key.get_secret_value()}
        body = request.body.encode()
        return self.http.call("POST", request.url, headers, body, seconds_left=seconds_left)

    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        if answer.status == 201:
            return self._refund_reply(_received(answer, request), answer)
        error = Error.read_if_valid(answer.content) or Error()
        transient = answer.headers.get("transient-error") == "true" and answer.status >= 400
        if error.errorCode == _KEY_IN_USE or (answer.status == 409 and not error.errorCode):
            outcome = Outcome.UNKNOWN
        elif (
            transient
            or answer.status in (401, 403, 429)
            or (answer.status, error.errorCode) == (503, _KEY_STORE_DOWN)
        ):
            outcome = Outcome.NOT_SENT
        elif answer.status in (400, 404, 422) and (error.errorCode or error.errorType):
            outcome = Outcome.REFUSED
        else:
            outcome = Outcome.UNKNOWN
        return self._error_reply(
            outcome, answer, code=error.errorCode or "", message=error.message or ""
        )

    @lookup
    def fetch_file(self, file_name: str) -> FetchedReport | None:
        settings = self.settings
        url = downloads.address(
            file_name,
            base_url=settings.base_url,
            merchant=settings.merchant_account,
            live=settings.is_live,
        )
        key = (settings.report_api_key or settings.api_key).get_secret_value()
        headers = {"X-API-Key": key, "Accept": "*/*"}
        answer = self.http.call("GET", url, headers, max_bytes=downloads.MAX_BYTES)
        if answer.status not in (200, 404):
            raise self.read_failed(answer)
        return FetchedReport(content=answer.content) if answer.status == 200 else None

    @staticmethod
    def file_beside(file_name: str, step: int) -> str:
        return downloads.name_beside(file_name, step)

    def _probe(self) -> None:
        body = orjson.dumps({"merchantAccount": self.settings.merchant_account}).decode()
        request = RefundRequest(url=self._url("paymentMethods"), headers=_JSON, body=body)
        answer = self._post(request, no_deadline)
        if answer.status != 200:
            error = Error.read_if_valid(answer.content) or Error()
            raise self.read_failed(answer, error.errorCode or "", error.message or "")
        answer.json()

    def permissions(self) -> tuple[Permission, ...]:
        return (
            Permission("use the Checkout API for the merchant account", self._probe),
            *super().permissions(),
            Permission(
                "hear outcomes by webhook",
                why_untried="Send a test event from the Customer Area."
                if self.settings.webhook_secret
                else "With no webhook_secret, refunds stay pending until a report is imported.",
            ),
        )

    def identify(self, *, now: datetime) -> Merchant:
        """Every request names the merchant, and Adyen refuses a key that is not theirs."""
        return Merchant(self.settings.merchant_account, "live" if self.settings.is_live else "test")

    def verify_webhook(
        self, body: bytes, headers: Mapping[str, str], *, now: datetime
    ) -> WebhookCheck:
        keys = [bytes.fromhex(key.get_secret_value()) for key in self.settings.webhook_secret]
        if not keys:
            return signatures.NO_SECRET
        if password := self.settings.webhook_password:
            pair = f"{self.settings.webhook_user}:{password.get_secret_value()}"
            expected = f"Basic {base64.b64encode(pair.encode()).decode()}"
            given = signatures.lower_names(headers).get("authorization", "")
            if not signatures.any_match([expected], [given]):
                return signatures.rejected("The user name or password is missing or wrong.")
        return webhooks.verify(body, keys=keys)

    def read_webhook(self, body: bytes) -> tuple[ProviderEvent, ...]:
        return webhooks.read(
            body, merchant=self.settings.merchant_account, live=self.settings.is_live
        )

    def _url(self, path: str) -> str:
        return f"{self.settings.base_url}/{API_VERSION}/{path}"


def _received(answer: Answer, request: RefundRequest) -> ObservedRefund:
    """Only pending: Adyen "receives" even a refund that it is about to refuse."""
    receipt = Receipt.read(answer.json())
    sent = orjson.loads(request.body)
    if receipt.merchantAccount != sent["merchantAccount"]:
        raise Unreadable("it is for another merchant account")
    return ObservedRefund(
        id=receipt.pspReference,
        payment_id=receipt.paymentPspReference,
        marker=receipt.reference or sent["reference"],
        money=(receipt.amount or Amount.read(sent["amount"])).money(),
        status=Status.PENDING,
        provider_status=receipt.status,
    )
