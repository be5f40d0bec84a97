"""Fragment's GraphQL API: native payments, their refunds, and the ledger."""

import base64
import hmac
import uuid
from datetime import timedelta
from functools import partial
from typing import Any

import orjson
from graphql import GraphQLError

from refunds.simulator.books import Change, Payment, Refund, newest_first
from refunds.simulator.dialects.base import (
    CLIENT_ID,
    Call,
    Dialect,
    LedgerEntry,
    Refusal,
    Result,
    Webhook,
    Write,
    refused,
    webhook_for,
    whole_number,
)
from refunds.simulator.dialects.fragment import documents
from refunds.simulator.dialects.fragment.documents import INVALID, Operation, timestamp
from refunds.simulator.dialects.fragment.ledger import LEDGER_KEY, Ledger
from refunds.simulator.processor import Processor
from refunds.simulator.wire import Json, Request, Response, json_response

STATUSES = {"pending": "processing", "succeeded": "settled", "failed": "failed"}
EVENTS = {
    "pending": "payment.refund_initiated",
    "succeeded": "payment.refund_settled",
    "failed": "payment.refund_failed",
}
PAYMENT_ENTRIES = ("prepayment_due", "payment_initiated", "payment_settled")
USD = {"code": "USD", "name": "US Dollar", "precision": 2}


class Fragment(Dialect):
    name = "fragment"
    key_retention = timedelta(hours=24)
    already_refunded = (400, "refund_exceeds_payment")
    key_in_use = (409, "ik_in_use")
    currencies = frozenset({"USD"})
    features = frozenset({"lookup", "ledger"})

    def __init__(self, processor: Processor, *, url: str) -> None:
        super().__init__(processor, url=url)
        self.ledger = Ledger(self._uuid, self.now)

    def account_config(self) -> dict[str, Any]:
        return {
            "base_url": f"{self.url}/graphql",
            "auth_url": f"{self.url}/oauth2/token",
            "scope": f"{self.url}/*",
            "client_id": CLIENT_ID,
            "client_secret": self.secret,
            "ledger": LEDGER_KEY,
            "webhook_secret": f"whsec_{base64.b64encode(self.secret[::-1].encode()).decode()}",
        }

    def new_id(self, kind: str) -> str:
        if kind == "refund":
            return self._uuid()
        return ("order-" if kind == "payment" else "msg_") + self.random_hex(16)

    def other_id_for(self, payment_id: str) -> str:
        return self._uuid()

    def is_authorised(self, request: Request, call: Call) -> bool:
        return self.passes_oauth(request, call)

    def error(self, refusal: Refusal, call: Call) -> Response:
        status, code = refusal.status, refusal.code
        message = refusal.message or f"The simulator answered {code or status}."
        if call.kind == "token":
            error = "invalid_client" if status == 401 else "server_error"
            return json_response(status, {"error": code or error})
        # A mutation's own errors come inside `data`, with HTTP 200.
        if call.operation and code != INVALID and status in (400, 402, 404, 409, 422, 500):
            member = {
                "__typename": "InternalError" if status == 500 else "BadRequestError",
                "code": code or ("internal_error" if status == 500 else "bad_request"),
                "message": message,
                "retryable": status in (409, 500),
            }
            return json_response(200, {"data": {call.operation: member}})
        return json_response(status, {"errors": [{"message": message}]})

    def route(self, request: Request) -> Call:
        if (request.method, request.path) == ("POST", "/oauth2/token"):
            return Call("token", partial(self.issue_token, request, 3600))
        if (request.method, request.path) != ("POST", "/graphql"):
            return refused(Refusal(404, message="The simulator has no such URL."))
        try:
            operation = documents.read_operation(request.body)
        except Refusal as refusal:
            return refused(refusal)
        given = operation.arguments
        payment = self._find(given.get("payment"))
        if operation.field == "refundPayment":
            fingerprint = (payment and payment.id, given["refund"])
            run = partial(self._refund, operation, payment)
            write = Write(str(given["ik"]), fingerprint, run, partial(self._replay, operation))
            return Call("send", write, payment, operation=operation.alias)
        if operation.field in ("addLedgerEntry", "reverseLedgerEntry"):
            return Call("ledger", partial(self._post, operation), operation=operation.alias)
        root = {"payment": self._read_payment, "ledger": self._read_ledger}
        kind = "lookup" if operation.field == "payment" else "list"
        return Call(kind, partial(operation.run, root), payment)

    def webhook(
        self, change: Change, *, other_merchant: bool = False, live: bool = False
    ) -> Webhook | None:
        if change.refund is None:
            return None
        kind, at = EVENTS[change.refund.status], timestamp(change.at)
        refund = {name: _show_refund(change.refund)[name] for name in ("id", "ik")}
        data = {
            "payment": {"id": change.payment.other_id, "ik": change.payment.id},
            "ledger": {"ik": "someone-else" if other_merchant else LEDGER_KEY},
            "event": {"occurredAt": at, "refund": refund},
        }
        body = orjson.dumps({"id": change.id, "type": kind, "occurredAt": at, "data": data})
        sent = str(int(self.now().timestamp()))
        signed = f"{change.id}.{sent}.".encode() + body
        signature = base64.b64encode(hmac.digest(self.secret[::-1].encode(), signed, "sha256"))
        headers = {
            "webhook-id": change.id,
            "webhook-timestamp": sent,
            "webhook-signature": f"v1,{signature.decode()}",
        }
        return webhook_for(change, kind, body, headers)

    def ledger_entries(self) -> list[LedgerEntry]:
        return list(self.ledger.entries.values())

    def payment_added(self, payment: Payment) -> None:
        amount, at = payment.amount_minor, payment.created_at
        for kind in PAYMENT_ENTRIES:
            self.ledger.post_native(kind, payment.other_id, payment.id, amount, at)

    def changed(self, change: Change) -> None:
        if refund := change.refund:
            post, amount = self.ledger.post_native, refund.amount_minor
            if change.previous is None:
                post("refund_initiated", refund.id, refund.payment_id, -amount, change.at)
            if refund.status == "failed" != change.previous:
                post("refund_failed", refund.id, refund.payment_id, amount, change.at)

    def _uuid(self) -> str:
        return str(uuid.UUID(self.random_hex(32), version=4))

    def _find(self, reference: object) -> Payment | None:
        match reference:
            case {"id": name} if name:
                return self.books.find(str(name), by_other_id=True)
            case {"ik": str(name), "ledger": ledger} if self.ledger.is_named_by(ledger):
                return self.books.find(name)
        return None

    def _refund(self, operation: Operation, payment: Payment | None) -> Result:
        operation.check_variables()
        key = documents.check_safe(operation.arguments["ik"])
        cents = operation.arguments["refund"]["amount"]
        bad = Refusal(400, INVALID, "An amount is whole cents, in a string.")
        amount = whole_number(cents if isinstance(cents, str) else "", bad)
        if payment is None:
            raise Refusal(400, "payment_not_found", "There is no such payment.")
        if amount < 1:
            raise Refusal(400, "invalid_amount", "The amount must be above 0.")
        if amount > payment.left_minor:
            raise Refusal(*self.already_refunded, "The amount is more than the payment has left.")
        if self.processor.low_balance:
            raise Refusal(400, "insufficient_funds", "The balance does not cover this refund.")
        refund = self.processor.accept(payment, amount, marker=key)
        # Kept as it is now: a replay shows the first status, however stale.
        refund.details["first_shown"] = _show_refund(refund)
        return Result(self._refund_reply(operation, refund, replay=False), refund)

    def _replay(self, operation: Operation, first: Result, same: bool) -> Response:
        if not same:
            raise Refusal(400, "ik_request_body_mismatch", "This ik has another request.")
        if first.refund is None:
            return first.response
        return self._refund_reply(operation, first.refund, replay=True)

    def _refund_reply(self, operation: Operation, refund: Refund, *, replay: bool) -> Response:
        result = {
            "__typename": "RefundPaymentResult",
            "isIkReplay": replay,
            "refund": refund.details["first_shown"],
            "payment": _show_payment(self.books.payments[refund.payment_id]),
        }
        return operation.run({"refundPayment": result})

    def _post(self, operation: Operation) -> Response:
        operation.check_variables()
        given = operation.arguments
        if operation.field == "addLedgerEntry":
            return operation.run({operation.field: self.ledger.add(given["ik"], given["entry"])})
        return operation.run({operation.field: self.ledger.reverse(str(given["id"]))})

    def _read_payment(self, _: object, payment: Json) -> Json:
        if "ledger" in payment:
            self._read_ledger(_, payment["ledger"])
        if not (found := self._find(payment)):
            raise GraphQLError("Didn't find that payment.")
        return _show_payment(found)

    def _read_ledger(self, _: object, ledger: Json) -> Json:
        if not self.ledger.is_named_by(ledger):
            raise GraphQLError("Didn't find that ledger.")
        return {
            "id": self.ledger.id,
            "ik": LEDGER_KEY,
            "name": "Simulated ledger",
            "payments": self._list_payments,
            "ledgerEntries": self.ledger.page,
        }

    def _list_payments(self, _: object, first: int | None = None, after: str | None = None) -> Json:
        if after is not None and after not in self.books.payments:
            raise GraphQLError("The cursor is not valid.")
        walk = newest_first(self.books.payments_by_time, self.books.payments.get(after or ""))
        return documents.connection(map(_show_payment, walk), first)


def _show_refund(refund: Refund) -> Json:
    return {
        "id": refund.id,
        "ik": refund.marker or f"dashboard-{refund.id}",
        "amount": str(refund.amount_minor),
        "status": STATUSES[refund.status],
        "created": timestamp(refund.created_at),
    }


def _show_payment(payment: Payment) -> Json:
    visible = [refund for refund in payment.refunds if refund.visible]
    return {
        "id": payment.other_id,
        "ik": payment.id,
        "amount": str(payment.amount_minor),
        "currency": USD,
        "status": "settled",
        "mode": "sandbox",
        "type": "prepaid_order",
        "typeVersion": 1,
        "parameters": {"customer": payment.customer} if payment.customer else {},
        "created": timestamp(payment.created_at),
        "refundedAmount": str(payment.visible_refunded_minor),
        "refunds": lambda _: {"nodes": [_show_refund(refund) for refund in visible]},
    }
