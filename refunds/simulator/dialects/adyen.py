"""Adyen's Checkout API v72. Nothing reads a refund: outcomes come by webhook and by report."""

import base64
import hmac
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import orjson

from refunds.simulator.amounts import Units, major
from refunds.simulator.books import Change, Movement, Payment, Refund
from refunds.simulator.dialects.base import (
    Call,
    Dialect,
    Refusal,
    Result,
    Webhook,
    Write,
    csv_text,
    json_object,
    refused,
    webhook_for,
)
from refunds.simulator.processor import Processor
from refunds.simulator.wire import Request, Response, json_response

DEFAULT_CODES = {400: "702", 401: "000", 403: "010", 409: "704", 500: "905", 503: "703"}
OPTIONS = ("lineItems", "splits", "store", "capturePspReference", "merchantRefundReason")
LOW_BALANCE = "Insufficient in-process funds on account for this refund"
REPORT_ZONE = "Europe/Amsterdam"
REPORT_HEADER = (
    "Company Account,Merchant Account,Psp Reference,Merchant Reference,Payment Method,"
    "Creation Date,TimeZone,Type,Modification Reference,Gross Currency,Gross Debit (GC),"
    "Gross Credit (GC),Exchange Rate,Net Currency,Net Debit (NC),Net Credit (NC),Commission (NC),"
    "Markup (NC),Scheme Fees (NC),Interchange (NC),Payment Method Variant,"
    "Modification Merchant Reference,Batch Number"
)
ROW_TYPES = {
    "payment": "Settled",
    "refund": "Refunded",
    "return": "RefundedReversed",
    "dispute": "Chargeback",
}


class Adyen(Dialect):
    name = "adyen"
    key_retention = timedelta(days=7)
    already_refunded = (422, "137")
    key_in_use = (409, "704")
    keeps_500 = True
    units = Units({"CLP": 2, "ISK": 2, "CVE": 0, "IDR": 0})
    features = frozenset({"disputes", "report", "repair"})

    def __init__(self, processor: Processor, *, url: str) -> None:
        super().__init__(processor, url=url)
        self.files: dict[str, bytes] = {}

    @property
    def merchant(self) -> str:
        return f"SimulatedShop{self.merchant_number}"

    def account_config(self) -> dict[str, Any]:
        return {
            "base_url": self.url,
            "api_key": f"AQE{self.secret}",
            "merchant_account": self.merchant,
            "webhook_secret": self.secret[::-1].upper() * 2,
        }

    def new_id(self, kind: str) -> str:
        return kind[0].upper() + self.random_hex(15).upper()

    def other_id_for(self, payment_id: str) -> str:
        return f"order-{payment_id}"

    def is_authorised(self, request: Request, call: Call) -> bool:
        return request.headers.get("x-api-key") == f"AQE{self.secret}"

    def error(self, refusal: Refusal, call: Call) -> Response:
        status, code = refusal.status, refusal.code or DEFAULT_CODES.get(refusal.status, "000")
        kind = "security" if status in (401, 403) else "internal" if status >= 500 else "validation"
        body = {
            "status": status,
            "errorCode": code,
            "message": refusal.message or f"The simulator answered {status}.",
            "errorType": kind,
            "pspReference": self.new_id("error"),
        }
        transient = {"transient-error": "true"} if code in ("703", "704") else {}
        return json_response(status, body, transient)

    def route(self, request: Request) -> Call:
        match request.method, request.path.split("/")[1:]:
            case "POST", ["v72", "payments", payment_id, "refunds"]:
                payment = self.books.find(payment_id)
                key = request.headers.get("idempotency-key", "")
                run = partial(self._refund, payment, request.body, key)
                # A changed request gets the first reply too, with no sign that it is a replay.
                return Call("send", Write(key, None, run, lambda first, _: first.response), payment)
            case "POST", ["v72", "payments"]:
                return Call("other", partial(self._pay, request.body))
            case "POST", ["v72", "paymentMethods"]:
                return Call("other", partial(self._list_methods, request.body))
            case "GET", ["reports", "download", "MerchantAccount", self.merchant, name]:
                return Call("report", partial(self._download, name))
        return refused(Refusal(404, message="The simulator has no such URL."))

    def close_batch(self, day: datetime) -> Webhook:
        name = f"settlement_detail_report_batch_{int(day.timestamp()) // 86400}.csv"
        self.files[name] = self.report(day, day + timedelta(days=1)).encode()
        text = f"{name}::{self.merchant}::0:EUR:REPORT_AVAILABLE:true"
        key = bytes.fromhex(self.account_config()["webhook_secret"])
        signature = base64.b64encode(hmac.digest(key, text.encode(), "sha256")).decode()
        item = {
            "pspReference": name,
            "merchantAccountCode": self.merchant,
            "merchantReference": "",
            "additionalData": {"hmacSignature": signature},
            "amount": {"currency": "EUR", "value": 0},
            "eventCode": "REPORT_AVAILABLE",
            "eventDate": self.now().isoformat(timespec="seconds"),
            "reason": f"{self.url}/reports/download/MerchantAccount/{self.merchant}/{name}",
            "success": "true",
        }
        body = {"live": "false", "notificationItems": [{"NotificationRequestItem": item}]}
        return Webhook(
            headers={"Content-Type": "application/json"},
            body=orjson.dumps(body),
            type="REPORT_AVAILABLE",
            payment_id="",
            refund_id=None,
        )

    def _download(self, name: str) -> Response:
        if name not in self.files:
            raise Refusal(404, message="There is no such report.")
        return Response(200, self.files[name], content_type="text/csv")

    def webhook(
        self, change: Change, *, other_merchant: bool = False, live: bool = False
    ) -> Webhook | None:
        refund, payment = change.refund, change.payment
        if refund and refund.status == "pending":
            return None
        code, success = _event_code(change)
        amount = self._amount(refund or payment)
        signed = {
            "pspReference": refund.id if refund else change.id,
            "originalReference": payment.id,
            "merchantAccountCode": "SomeoneElse" if other_merchant else self.merchant,
            "merchantReference": (refund and refund.marker) or payment.other_id,
        }
        text = ":".join([*signed.values(), str(amount["value"]), amount["currency"], code, success])
        key = bytes.fromhex(self.account_config()["webhook_secret"])
        signature = base64.b64encode(hmac.digest(key, text.encode(), "sha256")).decode()
        trace = {"arn": refund.details["arn"]} if refund and _has_trace(refund) else {}
        item = {
            **signed,
            "additionalData": {"hmacSignature": signature, **trace},
            "amount": amount,
            "eventCode": code,
            "eventDate": change.at.astimezone(ZoneInfo(REPORT_ZONE)).isoformat(timespec="seconds"),
            "paymentMethod": "visa",
            "reason": (refund.reason or "Declined") if refund and refund.status == "failed" else "",
            "success": success,
        }
        body = {"live": str(live).lower(), "notificationItems": [{"NotificationRequestItem": item}]}
        return webhook_for(change, code, orjson.dumps(body), {})

    def report(self, start: datetime, end: datetime) -> str:
        rows = (_row(self.merchant, each) for each in self.books.movements(start, end))
        return csv_text([REPORT_HEADER.split(","), *rows])

    def _amount(self, subject: Payment | Refund) -> dict[str, Any]:
        value = self.units.from_minor(subject.amount_minor, subject.currency)
        return {"currency": subject.currency, "value": value}

    def _read(self, body: bytes) -> dict[str, Any]:
        given = json_object(body, Refusal(400, message="The body must be a JSON object."))
        if given.get("merchantAccount") != self.merchant:
            raise Refusal(403, "901", "This key has no such merchant account.")
        return given

    def _pay(self, body: bytes) -> Response:
        match self._read(body):
            case {"amount": {"value": int(value), "currency": str(code)}, "paymentMethod": {}}:
                payment = self.processor.new_payment(self.units.to_minor(value, code), code)
                self.processor.add_payment(payment)
                return json_response(200, {"pspReference": payment.id, "resultCode": "Authorised"})
        raise Refusal(422, "702", "A payment needs an amount and a payment method.")

    def _list_methods(self, body: bytes) -> Response:
        self._read(body)
        return json_response(200, {"paymentMethods": [{"name": "Cards", "type": "scheme"}]})

    def _refund(self, payment: Payment | None, body: bytes, key: str) -> Result:
        given = self._read(body)
        reference = given.get("reference", "")
        if len(key) > 64 or not isinstance(reference, str) or len(reference) > 80:
            raise Refusal(422, "702", "A key has 64 characters at most, and a reference 80.")
        if payment is None:
            raise Refusal(422, "167", "There is no payment with this pspReference.")
        amount = self._read_amount(given.get("amount"), payment)
        # These are received like any other request, and fail by webhook.
        if payment.disputes:
            reason = "The payment has been charged back"
        elif amount > payment.left_minor:
            reason = "Insufficient balance on payment"
        else:
            reason = LOW_BALANCE if self.processor.low_balance else ""
        details: dict[str, Any] = {"options": {n: given[n] for n in OPTIONS if n in given}}
        if not reason:
            details["arn"] = f"7{len(self.books.refunds):022}"
        refund = self.processor.accept(
            payment,
            amount,
            marker=reference,
            status="failed" if reason else None,
            reason=reason,
            details=details,
        )
        receipt = {
            "merchantAccount": self.merchant,
            "paymentPspReference": refund.payment_id,
            "pspReference": refund.id,
            **({"reference": reference} if reference else {}),
            "status": "received",
            "amount": self._amount(refund),
        }
        headers = {"pspReference": refund.id} | ({"Idempotency-Key": key} if key else {})
        return Result(json_response(201, receipt, headers), refund)

    def _read_amount(self, amount: object, payment: Payment) -> int:
        match amount:
            case {"value": int(value), "currency": payment.currency} if value > 0:
                try:
                    return self.units.to_minor(value, payment.currency)
                except ValueError as error:
                    raise Refusal(422, "137", str(error)) from None
        raise Refusal(422, "137", "The amount must be above 0, and in the payment's currency.")


def _has_trace(refund: Refund) -> bool:
    return refund.status == "succeeded" and "arn" in refund.details


def _event_code(change: Change) -> tuple[str, str]:
    """With its `success`, which on a late failure says that the failure happened."""
    if change.refund is None:
        return "CHARGEBACK", "true"
    if change.previous != "succeeded":
        return "REFUND", "true" if change.refund.status == "succeeded" else "false"
    return "REFUNDED_REVERSED" if change.refund.reason == "reversed" else "REFUND_FAILED", "true"


def _row(merchant: str, movement: Movement) -> list[object]:
    payment, refund, subject = movement.payment, movement.refund, movement.subject
    amount = major(subject.amount_minor, subject.currency)
    money = (subject.currency, amount, "") if movement.is_debit else (subject.currency, "", amount)
    is_failure = movement.kind == "return" and refund and refund.reason != "reversed"
    row_type = "RefundFailed" if is_failure else ROW_TYPES[movement.kind]
    settled = movement.settled
    lost = settled.gross_minor * (1 if movement.is_debit else -1) + settled.fee_minor
    net = major(abs(lost), settled.currency)
    fee = major(settled.fee_minor, settled.currency) if settled.fee_minor else ""
    local = movement.at.astimezone(ZoneInfo(REPORT_ZONE))
    return [
        *("SimulatedCompany", merchant, payment.id, payment.other_id, "visa"),
        *(f"{local:%Y-%m-%d %H:%M:%S}", local.tzname(), row_type),
        refund.id if refund else f"M{movement.position[1]:015}",
        *(*money, settled.rate or 1, settled.currency, *((net, "") if lost > 0 else ("", net))),
        *(fee, "", "", "", "visacredit"),
        refund.marker if refund else "",
        int(movement.at.astimezone(UTC).timestamp()) // 86400,  # One payout batch a day.
    ]
