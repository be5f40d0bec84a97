"""Stripe, API v1, with Connect."""

import hmac
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import field_validator

from refunds.config.account import AccountSettings
from refunds.config.fields import BaseUrl, Secret
from refunds.domain.evidence import AccountFault, ObservedPayment, Outcome, Reply
from refunds.domain.merchants import Merchant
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
from refunds.providers.checks import require_options, require_payment_id
from refunds.providers.events import Changes, Cursor, ProviderEvent, WebhookCheck
from refunds.providers.fetching import FetchedReport
from refunds.providers.http import Answer
from refunds.providers.permissions import Permission
from refunds.providers.stripe import balance, changes, events, reading
from refunds.providers.stripe.objects import (
    MARKER,
    UNITS,
    Error,
    Item,
    Page,
    Refund,
)
from refunds.providers.stripe.options import FOR_REASON, OPTIONS, parameters
from refunds.providers.stripe.reports import StripeBalance, StripeHistory, StripeList

API_VERSION = "2025-04-30.basil"
_PAYMENT_ID = re.compile(r"(pi|ch|py)_[A-Za-z0-9_-]{1,250}")
# What the desk reads, and a list that takes the same permission.
_READS = {
    "read charges and refunds (charge_read)": "charges",
    "read payment intents (payment_intent_read)": "payment_intents",
    "list events (event_read)": "events",
    "list disputes (dispute_read)": "disputes",
    "read balance transactions (balance_read)": "balance_transactions",
}
_READS_TO_FETCH = {"list payouts (payout_read)": "payouts"}


class StripeSettings(AccountSettings):
    base_url: BaseUrl = "https://api.stripe.com"
    api_key: Secret

    @field_validator("base_url")
    @classmethod
    def _has_no_version(cls, url: str) -> str:
        if url.endswith("/v1"):
            raise ValueError("must not end in /v1")
        return url


class StripeAdapter(Adapter):
    settings: StripeSettings
    settings_class = StripeSettings
    report_formats = (StripeBalance, StripeHistory, StripeList)
    reports_need = "read access to Balance, Balance transaction sources and Payouts"
    options_for_reason = FOR_REASON
    request_id_header = "request-id"
    capabilities = Capabilities(
        label="Stripe",
        has_lookup=True,
        mistake_refusals=("resource_missing", "amount_too_large"),
        replay_window_seconds=23 * 3600,
        documents_key_retention=True,
        replay_marker="Idempotent-Replayed",
        lists_changes=True,
        rations_reads=True,
        sub_account_option="connected_account",
    )

    @classmethod
    def validate(cls, *, payment_id: str, money: Money, options: Options) -> None:
        require_payment_id(payment_id, _PAYMENT_ID, "a Stripe payment's id (pi_, ch_ or py_)")
        UNITS.write(money)
        require_options(options, OPTIONS, "Stripe")

    def build_request(
        self, *, key: str, payment_id: str, money: Money, options: Options
    ) -> RefundRequest:
        form = {
            "payment_intent" if payment_id.startswith("pi_") else "charge": payment_id,
            "amount": str(UNITS.write(money)),
            f"metadata[{MARKER}]": key,
            **parameters(options),
        }
        return RefundRequest(
            url=f"{self.settings.base_url}/v1/refunds",
            headers={
                **_headers_for(options),
                "Content-Type": "application/x-www-form-urlencoded",
                "Idempotency-Key": key,
            },
            body=urlencode(form, safe="[]"),
        )

    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        headers = self._authorized(request.headers)
        body = request.body.encode()
        return self.http.call("POST", request.url, headers, body, seconds_left=seconds_left)

    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        replayed = answer.headers.get("idempotent-replayed") == "true"
        if answer.status == 200:
            refund = Refund.read(answer.json())
            fault = AccountFault.BALANCE if refund.pending_reason == "insufficient_funds" else None
            return self._refund_reply(refund.observed(), answer, replayed=replayed, fault=fault)
        error = Error.read_if_valid(answer.content)
        code = (error.code or error.type) if error else ""
        if error and (error.type == "idempotency_error" or code == "idempotency_key_in_use"):
            outcome = Outcome.UNKNOWN
        elif answer.status in (401, 403, 429):
            outcome = Outcome.NOT_SENT
        elif error and answer.status in (400, 402, 404):
            outcome = Outcome.REFUSED
        else:
            outcome = Outcome.UNKNOWN
        return self._error_reply(
            outcome,
            answer,
            code=code,
            message=error.sentence if error else "",
            replayed=replayed,
            fault=AccountFault.BALANCE if code == "balance_insufficient" else None,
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
        answers: list[Answer] = []

        def get(path: str, query: changes.Query) -> Any:
            answers.append(self._get(path, query, options))
            return answers[-1].json()

        payment = reading.read_payment(get, payment_id, known_refund_ids)
        return replace(payment, request_id=self.request_id(answers[0]))

    @lookup
    def list_changes(
        self, *, since: datetime, cursor: Cursor | None, options: Options, now: datetime
    ) -> Changes:
        def fetch(path: str, query: changes.Query) -> tuple[Page, str]:
            answer = self._get(path, query, options)
            return Page.read(answer.json()), self.request_id(answer)

        return changes.read_page(fetch, since=since, cursor=cursor, options=options)

    @lookup
    def fetch_period(
        self, *, since: datetime, until: datetime, earliest: datetime
    ) -> FetchedReport:
        def get(path: str, query: changes.Query) -> Any:
            return self._get(path, query, {}).json()

        return balance.fetch(get, since=since, until=until, earliest=earliest)

    def _probe(self) -> None:
        self._list_one("refunds")

    def permissions(self) -> tuple[Permission, ...]:
        needed = _READS | (_READS_TO_FETCH if self.settings.fetch_reports else {})
        reads = (Permission(name, partial(self._list_one, path)) for name, path in needed.items())
        return (
            *reads,
            Permission("make refunds (charge_write)", why_untried="Only a real refund shows that."),
            Permission(
                "reach connected accounts, if you use Connect",
                why_untried="The key needs the same permissions in its Connect column.",
            ),
        )

    def _list_one(self, path: str) -> None:
        Page.read(self._get(path, [("limit", "1")], {}).json())

    @lookup
    def identify(self, *, now: datetime) -> Merchant | None:
        account = unless_forbidden(lambda: Item.read(self._get("account", [], {}).json()))
        if account is None:
            return None
        is_live = self._is_live()
        return Merchant(account.id, "" if is_live is None else "live" if is_live else "test")

    def verify_webhook(
        self, body: bytes, headers: Mapping[str, str], *, now: datetime
    ) -> WebhookCheck:
        secrets = [secret.get_secret_value() for secret in self.settings.webhook_secret]
        if not secrets:
            return signatures.NO_SECRET
        header = signatures.lower_names(headers).get("stripe-signature", "")
        parts = [part.strip().partition("=") for part in header.split(",")]
        timestamp = next((value for name, _, value in parts if name == "t"), "")
        if not signatures.is_fresh(timestamp, now):
            return signatures.STALE
        signed = f"{timestamp}.".encode() + body
        expected = (hmac.digest(secret.encode(), signed, "sha256").hex() for secret in secrets)
        if not signatures.any_match(expected, [value for name, _, value in parts if name == "v1"]):
            return signatures.BAD_SIGNATURE
        event = Item.read_if_valid(body)
        return signatures.genuine(event.id if event else None, body)

    def read_webhook(self, body: bytes) -> tuple[ProviderEvent, ...]:
        event = events.Event.read_if_valid(body)
        return event.provider_events(live=self._is_live()) if event else ()

    def link_to(self, *, payment_id: str, refund_id: str) -> str | None:
        if self.settings.base_url != "https://api.stripe.com":
            return None
        mode = "test/" if self._is_live() is False else ""
        return f"https://dashboard.stripe.com/{mode}payments/{quote(payment_id, safe='')}"

    def _is_live(self) -> bool | None:
        mode = re.match(r"[a-z]+_(live|test)_", self.settings.api_key.get_secret_value())
        return mode[1] == "live" if mode else None

    def _authorized(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {**headers, "Authorization": f"Bearer {self.settings.api_key.get_secret_value()}"}

    def _get(self, path: str, query: changes.Query, options: Options) -> Answer:
        url = f"{self.settings.base_url}/v1/{path}?{urlencode(query)}".rstrip("?")
        answer = self.http.call("GET", url, self._authorized(_headers_for(options)))
        if answer.status == 200:
            return answer
        error = Error.read_if_valid(answer.content)
        if error is None:
            raise self.read_failed(answer)
        failure = self.read_failed(answer, error.code or error.type, error.sentence)
        if answer.status in (400, 404) and error.code == "resource_missing":
            raise NotFound(failure.detail, answer=answer)
        if answer.status == 403 and "connected_account" in options:
            # That account has cut us off. The key itself may be good.
            failure.fault, failure.is_about_one_payment = None, True
        failure.is_about_one_payment |= error.code == "lock_timeout"  # One object is busy.
        raise failure


def _headers_for(options: Options) -> dict[str, str]:
    account = options.get("connected_account")
    return {"Stripe-Version": API_VERSION} | ({"Stripe-Account": account} if account else {})
