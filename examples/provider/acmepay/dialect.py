"""AcmePay's own side, for the simulator. It shares no code with the adapter that it tests."""

import hmac
import json
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from refunds.simulator.amounts import major
from refunds.simulator.books import Change, Payment, Refund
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
from refunds.simulator.wire import Request, Response, json_response

REPORT_HEADER = "booked_at movement refund payment reference amount currency"


class AcmeDialect(Dialect):
    name = "acmepay"
    key_retention = timedelta(hours=48)
    already_refunded = (422, "too_much")
    key_in_use = (409, "key_in_use")
    features = frozenset({"lookup", "report"})

    def account_config(self) -> dict[str, Any]:
        return {"base_url": self.url, "api_key": self.secret, "webhook_secret": self.secret[::-1]}

    def new_id(self, kind: str) -> str:
        return f"{kind}-{self.random_hex(12)}"

    def other_id_for(self, payment_id: str) -> str:
        return payment_id

    def is_authorised(self, request: Request, call: Call) -> bool:
        return request.headers.get("authorization") == f"Bearer {self.secret}"

    def error(self, refusal: Refusal, call: Call) -> Response:
        return json_response(refusal.status, {"error": refusal.code or "failed"})

    def route(self, request: Request) -> Call:
        match request.method, request.path.split("/")[1:]:
            case "GET", ["merchant"]:
                merchant = {"id": str(self.merchant_number)}
                return Call("identity", partial(json_response, 200, merchant))
            case "GET", ["payments", payment_id]:
                payment = self.books.payments.get(payment_id)
                return Call("lookup", partial(self._show, payment), payment)
            case "POST", ["payments", payment_id, "refunds"]:
                payment = self.books.payments.get(payment_id)
                key = request.headers.get("idempotency-key", "")
                run = partial(self._refund, payment, request.body)
                return Call("send", Write(key, None, run, lambda first, _: first.response), payment)
        return refused(Refusal(404, "no_such_url"))

    def webhook(
        self, change: Change, *, other_merchant: bool = False, live: bool = False
    ) -> Webhook:
        body = json.dumps({"id": change.id, "payment": change.payment.id}).encode()
        signature = hmac.digest(self.secret[::-1].encode(), body, "sha256").hex()
        return webhook_for(change, "payment.changed", body, {"Acme-Signature": signature})

    def report(self, start: datetime, end: datetime) -> str:
        rows: list[list[object]] = [[*REPORT_HEADER.split()]]
        for each in self.books.movements(start, end):
            refund, marker = (each.refund.id, each.refund.marker) if each.refund else ("", "")
            amount, currency = each.subject.amount_minor, each.subject.currency
            ids = [refund, each.payment.id, marker]
            rows.append([each.at.isoformat(), each.kind, *ids, major(amount, currency), currency])
        return csv_text(rows)

    def _show(self, payment: Payment | None) -> Response:
        if payment is None:
            raise Refusal(404, "no_such_payment")
        refunds = [_describe(refund) for refund in payment.refunds if refund.visible]
        money = {"amount": payment.amount_minor, "currency": payment.currency}
        return json_response(200, {"id": payment.id, **money, "refunds": refunds})

    def _refund(self, payment: Payment | None, body: bytes) -> Result:
        if payment is None:
            raise Refusal(404, "no_such_payment")
        match json_object(body, Refusal(400, "invalid")):
            case {"amount": int(amount), "currency": payment.currency, "reference": str(marker)}:
                if not 0 < amount <= payment.left_minor:
                    raise Refusal(*self.already_refunded)
                refund = self.processor.accept(payment, amount, marker=marker)
                return Result(json_response(201, _describe(refund)), refund)
        raise Refusal(400, "invalid")


def _describe(refund: Refund) -> dict[str, Any]:
    return {
        "id": refund.id,
        "payment": refund.payment_id,
        "reference": refund.marker,
        "amount": refund.amount_minor,
        "currency": refund.currency,
        "status": refund.status,
    }
