"""PayPal's Payments v2 and Orders v2, with transaction search, disputes and webhooks."""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import urlencode

import orjson

from refunds.simulator.books import Change, Payment, Refund, newest_first
from refunds.simulator.dialects.base import (
    CLIENT_ID,
    Call,
    Dialect,
    Refusal,
    Result,
    Webhook,
    Write,
    form,
    json_object,
    refused,
    webhook_for,
    whole_number,
)
from refunds.simulator.dialects.paypal import objects, signing
from refunds.simulator.dialects.paypal.report import settlement_report
from refunds.simulator.processor import Processor
from refunds.simulator.wire import Request, Response, json_response

CERTIFICATE_PATH = "/v1/notifications/certs/CERT-simulator"
CURRENCIES = (
    "AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF ILS JPY MXN MYR NOK NZD PHP PLN RUB SEK SGD THB "
    "TWD USD"
)
DEFAULT_ISSUES = {
    400: "INVALID_PARAMETER_SYNTAX",
    403: "PERMISSION_DENIED",
    404: "INVALID_RESOURCE_ID",
    409: "PREVIOUS_REQUEST_IN_PROGRESS",
    422: "REFUND_NOT_ALLOWED",
}


class PayPal(Dialect):
    name = "paypal"
    key_retention = timedelta(hours=6)  # The shortest that PayPal's documents give.
    already_refunded = (422, "CAPTURE_FULLY_REFUNDED")
    key_in_use = (409, "PREVIOUS_REQUEST_IN_PROGRESS")
    units = objects.UNITS
    currencies = frozenset(CURRENCIES.split())
    features = frozenset({"lookup", "disputes", "report"})

    def __init__(self, processor: Processor, *, url: str) -> None:
        super().__init__(processor, url=url)
        self.sales: set[str] = set()  # Captures that have no order.
        self.search_lag = 0.0
        self.most_rows = 10_000

    @property
    def webhook_id(self) -> str:
        return f"W{self.secret[::-1][:16].upper()}"

    def account_config(self) -> dict[str, Any]:
        return {
            "base_url": self.url,
            "client_id": CLIENT_ID,
            "client_secret": self.secret,
            "webhook_id": self.webhook_id,
        }

    def new_id(self, kind: str) -> str:
        prefix = {"payment": "C", "refund": "R", "event": "WH-"}[kind]
        return prefix + self.random_hex(16).upper()

    def other_id_for(self, payment_id: str) -> str:
        return f"O{self.random_hex(16).upper()}"

    def is_authorised(self, request: Request, call: Call) -> bool:
        return request.path == CERTIFICATE_PATH or self.passes_oauth(request, call)

    def error(self, refusal: Refusal, call: Call) -> Response:
        status, issue = refusal.status, refusal.code or DEFAULT_ISSUES.get(refusal.status)
        if call.kind == "token" and status == 401:
            return json_response(401, {"error": "invalid_client"})
        name, message = objects.ERRORS.get(status, objects.ERRORS[500 if status > 499 else 400])
        debug_id = self.random_hex(13)
        body = {"name": name, "message": message, "debug_id": debug_id}
        details = {"details": [{"issue": issue}]} if issue else {}
        return json_response(status, body | details, {"Paypal-Debug-Id": debug_id})

    def route(self, request: Request) -> Call:
        query = form(request.query)
        match request.method, request.path.split("/")[1:]:
            case "POST", ["v1", "oauth2", "token"]:
                return Call("token", partial(self.issue_token, request, 32400))
            case "POST", ["v2", "payments", "captures", capture_id, "refund"]:
                payment = self.books.find(capture_id)
                key = request.headers.get("paypal-request-id", "")
                run = partial(self._refund, payment, request)
                return Call("send", Write(key, None, run, partial(self._replay, request)), payment)
            case "GET", ["v2", "payments", "captures", capture_id]:
                payment = self.books.find(capture_id)
                render = objects.sale if capture_id in self.sales else objects.capture
                return Call("lookup", partial(self._show, render, payment), payment)
            case "GET", ["v2", "checkout", "orders", order_id]:
                payment = self.books.find(order_id, by_other_id=True)
                payment = None if payment and payment.id in self.sales else payment
                return Call("lookup", partial(self._show, objects.order, payment), payment)
            case "GET", ["v2", "payments", "refunds", refund_id]:
                refund = self.books.refunds.get(refund_id)
                payment = self.books.find(refund.payment_id) if refund else None
                return Call("lookup", partial(self._show, objects.refund, refund), payment)
            case "GET", ["v1", "reporting", "transactions"]:
                page = int(text) if re.fullmatch("[0-9]{1,9}", text := query.get("page", "")) else 1
                kind = "identity" if query.get("start_date") == query.get("end_date") else "list"
                kind = "report" if "balance_affecting_records_only" in query else kind
                return Call(kind, partial(self._search, query, page), page=page)
            case "GET", ["v1", "customer", "disputes"]:
                named = query.get("disputed_transaction_id", "")
                action = partial(self._list_disputes, query)
                return Call("lookup" if named else "list", action, self.books.find(named))
            case "GET", ["v1", "customer", "disputes", dispute_id]:
                return Call("list", partial(self._read_dispute, dispute_id))
            case "POST", ["v1", "notifications", "verify-webhook-signature"]:
                return Call("other", partial(self._verify, request.body))
            case "GET", _ if request.path == CERTIFICATE_PATH:
                pem = Response(200, signing.certificate(), content_type="application/x-pem-file")
                return Call("other", lambda: pem)
        return refused(Refusal(404))

    def webhook(
        self, change: Change, *, other_merchant: bool = False, live: bool = False
    ) -> Webhook:
        # An event has no mode of its own; only its links tell.
        event = objects.event(change, "https://live.paypal.invalid" if live else self.url)
        if change.payment.id in self.sales and event["event_type"] == "PAYMENT.CAPTURE.REFUNDED":
            event |= objects.sale_refunded(event["resource"], change.payment)
        if other_merchant:
            event["resource"]["payer"] = {"merchant_id": "ELSEWHERE2345"}
        body, sent = orjson.dumps(event), objects.timestamp(self.now())
        transmission_id = f"t{change.id[3:].lower()}"
        signature = signing.sign(transmission_id, sent, self.webhook_id, body)
        headers = {
            "PAYPAL-AUTH-ALGO": "SHA256withRSA",
            "PAYPAL-CERT-URL": self.url + CERTIFICATE_PATH,
            "PAYPAL-TRANSMISSION-ID": transmission_id,
            "PAYPAL-TRANSMISSION-SIG": signature,
            "PAYPAL-TRANSMISSION-TIME": sent,
        }
        return webhook_for(change, event["event_type"], body, headers)

    def report(self, start: datetime, end: datetime) -> str:
        return settlement_report(self.books, start, end, self.now())

    def _reply(self, content: object, status: int = 200) -> Response:
        return json_response(status, content, {"Paypal-Debug-Id": self.random_hex(13)})

    def _show(self, render: Any, record: Payment | Refund | None) -> Response:
        if record is None:
            raise Refusal(404)
        return self._reply(render(record, self.url))

    def _refund(self, payment: Payment | None, request: Request) -> Result:
        given = json_object(request.body or b"{}", Refusal(400))
        markers = {name: given[name] for name in ("custom_id", "invoice_id") if name in given}
        if not all(isinstance(each, str) and 1 <= len(each) <= 127 for each in markers.values()):
            raise Refusal(400, "INVALID_STRING_LENGTH")
        note = given.get("note_to_payer")
        if note is not None and not (isinstance(note, str) and 1 <= len(note) <= 255):
            raise Refusal(400, "INVALID_STRING_LENGTH")
        if payment is None:
            raise Refusal(404)
        amount = _amount(given["amount"], payment) if "amount" in given else payment.left_minor
        for issue, applies in {
            "REFUND_NOT_PERMITTED_DUE_TO_CHARGEBACK": bool(payment.disputes),
            "CAPTURE_FULLY_REFUNDED": payment.left_minor <= 0,
            "REFUND_AMOUNT_EXCEEDED": amount > payment.left_minor,
            "REFUND_FAILED_INSUFFICIENT_FUNDS": self.processor.low_balance,
        }.items():
            if applies:
                raise Refusal(422, issue)
        details = {"markers": markers, **({"note_to_payer": note} if note else {})}
        refund = self.processor.accept(
            payment, amount, marker=next(iter(markers.values()), ""), details=details
        )
        return Result(self._refund_reply(refund, request, 201), refund)

    def _replay(self, request: Request, first: Result, same: bool) -> Response:
        """The refund as it is now, even if the request has changed."""
        return self._refund_reply(first.refund, request, 200) if first.refund else first.response

    def _refund_reply(self, refund: Refund, request: Request, status: int) -> Response:
        shown = objects.refund(refund, self.url)
        if "return=representation" not in request.headers.get("prefer", ""):
            shown = {name: shown[name] for name in ("id", "status", "links")}
        return self._reply(shown, status)

    def _search(self, query: dict[str, str], page: int) -> Response:
        start, end = _seconds(query.get("start_date", "")), _seconds(query.get("end_date", ""))
        size = _page_size(query, default=100, most=500)
        if page < 1 or not 0 <= end - start <= 31 * 86400:
            raise Refusal(400)
        refreshed = int(self.now().timestamp() - self.search_lag)
        if start > refreshed:
            message = "Data for the given start date is not available."
            return self._reply({"name": "INVALID_REQUEST", "message": message, "details": []}, 400)
        end = min(end, refreshed)
        wanted = query.get("transaction_type", "T1107") == "T1107"
        refunds = self.books.refunds_by_time[""] if wanted else []
        low, high = (
            bisect_left(refunds, (second, 0), key=lambda each: each.position)
            for second in (start, end + 1)
        )
        whole = "balance_affecting_records_only" in query
        settled = self._settled_rows(start, end) if whole else []
        if whole:
            low, high = 0, len(settled)
        if high - low > self.most_rows:
            return self._reply({"name": "RESULTSET_TOO_LARGE", "message": "Too many rows."}, 400)
        part = slice(low + (page - 1) * size, min(low + page * size, high))
        shown = (objects.transaction(each) for each in refunds[part] if each.visible)
        details = settled[part] if whole else list(shown)
        totals = {"total_items": high - low, "total_pages": -((low - high) // size)}
        owner = {"account_number": f"M{self.merchant_number}"}
        reach = {
            name: f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S%z}"
            for name, second in (("end_date", end), ("last_refreshed_datetime", refreshed))
        }
        return self._reply({"transaction_details": details, "page": page} | totals | owner | reach)

    def _settled_rows(self, start: int, end: int) -> list[dict[str, Any]]:
        """Refunds with their fees, conversions and returns. Sales are left out."""
        refunds = self.books.refunds
        rows = [objects.transaction(each) for each in refunds.values() if not each.has_succeeded]
        ever = datetime.fromtimestamp(0, UTC), self.now() + timedelta(seconds=1)
        for movement in self.books.movements(*ever):
            if movement.refund:
                rows += objects.settled_transactions(movement, refunds[movement.refund.id])
        dates = (_seconds(row["transaction_info"]["transaction_initiation_date"]) for row in rows)
        return [row for row, at in zip(rows, dates, strict=True) if start <= at <= end]

    def _list_disputes(self, query: dict[str, str]) -> Response:
        disputes, size = self.books.disputes_by_time[""], _page_size(query, default=10, most=50)
        if "disputed_transaction_id" in query:
            if "start_time" in query:
                raise Refusal(400)
            payment = self.books.find(query["disputed_transaction_id"])
            disputes = payment.disputes if payment else []
        after = self.books.changes.get(query.get("next_page_token", ""))
        since = _seconds(query["start_time"]) if "start_time" in query else 0
        walk = newest_first(disputes, after, since=since)
        found, links = list(islice(walk, size + 1)), []
        if len(found) > size:
            following = urlencode(query | {"next_page_token": found[size - 1].id})
            links.append(objects.link("next", f"{self.url}/v1/customer/disputes?{following}"))
        items = [objects.dispute_summary(each) for each in found[:size]]
        return self._reply({"items": items, "links": links})

    def _read_dispute(self, dispute_id: str) -> Response:
        change = self.books.changes.get(dispute_id.replace("PP-D-", "WH-"))
        if change is None or change.refund:
            raise Refusal(404)
        return self._reply(objects.dispute(change))

    def _verify(self, body: bytes) -> Response:
        given = json_object(body, Refusal(400))
        signed = ("transmission_id", "transmission_time", "webhook_id")
        delivery, sent, webhook = (given.get(name, "") for name in signed)
        expected = signing.sign(delivery, sent, webhook, orjson.dumps(given.get("webhook_event")))
        genuine = expected == given.get("transmission_sig")
        return self._reply({"verification_status": "SUCCESS" if genuine else "FAILURE"})


def _seconds(text: str) -> int:
    try:
        return int(datetime.fromisoformat(text).astimezone(UTC).timestamp())
    except (ValueError, OverflowError):
        raise Refusal(400) from None


def _page_size(query: dict[str, str], *, default: int, most: int) -> int:
    size = whole_number(query.get("page_size", str(default)), Refusal(400))
    if not 1 <= size <= most:
        raise Refusal(400)
    return size


def _amount(amount: Any, payment: Payment) -> int:
    value = amount.get("value") if isinstance(amount, dict) else None
    if not isinstance(value, str) or not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,9})?", value):
        raise Refusal(400)
    if amount.get("currency_code") != payment.currency:
        raise Refusal(422, "REFUND_CAPTURE_CURRENCY_MISMATCH")
    places = objects.UNITS.exponent(payment.currency)
    if len(value.partition(".")[2]) > places:
        raise Refusal(422, "DECIMAL_PRECISION" if places else "DECIMALS_NOT_SUPPORTED")
    if Decimal(value) <= 0:
        raise Refusal(422, "CANNOT_BE_ZERO_OR_NEGATIVE")
    return objects.UNITS.to_minor(int(Decimal(value).scaleb(places)), payment.currency)
