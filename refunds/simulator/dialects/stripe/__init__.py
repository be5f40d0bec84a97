"""Stripe's API v1: refunds, the reads around them, and Connect."""

import hmac
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from urllib.parse import parse_qsl

import orjson

from refunds.simulator.books import Change, Payment, Record, Refund, newest_first
from refunds.simulator.dialects.base import (
    Call,
    Dialect,
    Refusal,
    Result,
    Webhook,
    Write,
    basic_auth,
    csv_text,
    form,
    refused,
    webhook_for,
    whole_number,
)
from refunds.simulator.dialects.stripe import balance, objects
from refunds.simulator.wire import Json, Request, Response, json_response

MARKER = "metadata[refund_desk_key]"
FLAGS = ("reverse_transfer", "refund_application_fee")
REFUND_PARAMETERS = {"payment_intent", "charge", "amount", "reason", "instructions_email", *FLAGS}
REASONS = ("duplicate", "fraudulent", "requested_by_customer")
LIST_PARAMETERS = {"limit", "starting_after", "created[gte]"}
DEFAULT_CODES = {404: "resource_missing", 409: "idempotency_key_in_use", 429: "rate_limit"}
NO_ROUTE = Refusal(404, "url_invalid", "The simulator has no such URL.")


class Stripe(Dialect):
    name = "stripe"
    key_retention = timedelta(hours=24)
    already_refunded = (400, "charge_already_refunded")
    key_in_use = (409, "idempotency_key_in_use")
    keeps_500 = True
    units = objects.UNITS
    features = frozenset(
        {"lookup", "disputes", "report", "connect", "requires_action", "second_id", "false_refunds"}
    )

    def account_config(self) -> Json:
        return {
            "base_url": self.url,
            "api_key": f"sk_test_{self.secret}",
            "webhook_secret": f"whsec_{self.secret[::-1]}",
        }

    def new_id(self, kind: str) -> str:
        return {"payment": "pi_", "refund": "re_", "event": "evt_"}[kind] + self.random_hex(24)

    def other_id_for(self, payment_id: str) -> str:
        if not payment_id.startswith("pi_"):
            raise ValueError("A Stripe payment's id begins with pi_.")
        return f"ch_{payment_id[3:]}"

    def is_authorised(self, request: Request, call: Call) -> bool:
        key, given = f"sk_test_{self.secret}", request.headers.get("authorization")
        return given == f"Bearer {key}" or given == basic_auth(key, "")

    def error(self, refusal: Refusal, call: Call | None = None) -> Response:
        status, code = refusal.status, refusal.code or DEFAULT_CODES.get(refusal.status)
        error = {
            "type": "api_error" if status >= 500 else "invalid_request_error",
            "message": refusal.message or f"The simulator answered {code or status}.",
        }
        if code == "idempotency_error":
            error["type"] = code
        elif code:
            error["code"] = code
        response = self._reply({"error": error}, status)
        if code == "rate_limit":
            response.headers["Stripe-Rate-Limited-Reason"] = "global-rate"
        return response

    def route(self, request: Request) -> Call:
        scope = request.headers.get("stripe-account", "")
        query = form(request.query)
        expand = _all(request.query, "expand")
        match request.method, request.path.split("/")[1:]:
            case "POST", ["v1", "refunds"]:
                return self._route_refund(request, scope)
            case "POST", ["v1", "payment_intents"]:
                return Call("other", partial(self._pay, form(request.body)))
            case "GET", ["v1", "payment_intents" | "charges" as kind, payment_id]:
                payment = self._find(payment_id, scope, as_charge=kind == "charges")
                render = objects.charge if kind == "charges" else objects.payment_intent
                return Call("lookup", lambda: self._reply(render(_found(payment), expand)), payment)
            case "GET", ["v1", "refunds", refund_id]:
                refund = self.books.refunds.get(refund_id)
                owner = self._find(refund.payment_id, scope) if refund else None
                return Call("lookup", partial(self._read_refund, refund, owner, expand), owner)
            case "GET", ["v1", "refunds" | "disputes" as kind]:
                return self._route_list(kind, query, scope, expand)
            case "GET", ["v1", "events"]:
                return Call("list", partial(self._list_events, request, scope))
            case "GET", ["v1", "charges" | "payment_intents" as kind]:
                return Call("list", partial(self._list_payments, kind, query, scope))
            case "GET", ["v1", "balance_transactions"]:
                read = partial(balance.transactions, expand="data.source" in expand)
                return Call("report", lambda: self._reply(read(self.books, query, self.now())))
            case "GET", ["v1", "payouts"]:
                payouts = partial(balance.payouts, self.books, query, self.now())
                return Call("report", lambda: self._reply(payouts()))
            case "GET", ["v1", "account"]:
                account = {"object": "account", "id": f"acct_{self.merchant_number}"}
                return Call("identity", partial(self._reply, account))
        return refused(NO_ROUTE)

    def webhook(
        self, change: Change, *, other_merchant: bool = False, live: bool = False
    ) -> Webhook:
        event = objects.event(change) | {"livemode": live}
        if other_merchant:
            event["account"] = "acct_someone_else"
        body, sent = orjson.dumps(event), int(self.now().timestamp())
        secret = self.account_config()["webhook_secret"].encode()
        signature = hmac.digest(secret, b"%d.%b" % (sent, body), "sha256").hex()
        headers = {"Stripe-Signature": f"t={sent},v1={signature}"}
        return webhook_for(change, objects.event_type(change), body, headers)

    def report(self, start: datetime, end: datetime) -> str:
        moved = (m for m in self.books.movements(start, end) if objects.captured_minor(m.payment))
        rows = map(objects.report_row, moved)
        return csv_text([objects.REPORT_HEADER.split(","), *rows])

    def _reply(self, content: object, status: int = 200) -> Response:
        return json_response(status, content, {"Request-Id": f"req_{self.random_hex(14)}"})

    def _find(self, payment_id: str, scope: str, *, as_charge: bool = False) -> Payment | None:
        payment = self.books.find(payment_id, by_other_id=as_charge)
        return payment if payment and payment.connected_account == scope else None

    def _named_payment(self, given: Mapping[str, str], scope: str) -> Payment | None:
        if "charge" in given:
            return self._find(given["charge"], scope, as_charge=True)
        return self._find(given.get("payment_intent", ""), scope)

    def _read_refund(
        self, refund: Refund | None, owner: Payment | None, expand: set[str]
    ) -> Response:
        if not (refund and owner):
            raise Refusal(404, message="There is no such refund.")
        return self._reply(objects.refund(refund, owner, expand))

    def _pay(self, given: dict[str, str]) -> Response:
        bad = Refusal(400, message="The simulator makes only confirmed payments by pm_card_visa.")
        if (given.get("payment_method"), given.get("confirm")) != ("pm_card_visa", "true"):
            raise bad
        currency = given.get("currency", "").upper()
        amount = self.units.to_minor(whole_number(given.get("amount", ""), bad), currency)
        payment = self.processor.add_payment(self.processor.new_payment(amount, currency))
        return self._reply(objects.payment_intent(payment, expand=set()))

    def _route_refund(self, request: Request, scope: str) -> Call:
        given, key = form(request.body), request.headers.get("idempotency-key", "")
        payment = self._named_payment(given, scope)
        run = partial(self._refund, payment, given, key)
        write = Write(f"{scope}:{key}" if scope and key else key, given, run, self._replay)
        return Call("send", write, payment)

    def _replay(self, first: Result, same: bool) -> Response:
        if not same:
            raise Refusal(400, "idempotency_error", "This key was used with other parameters.")
        headers = {**first.response.headers, "Idempotent-Replayed": "true"}
        return replace(first.response, headers=headers)

    def _refund(self, named: Payment | None, given: dict[str, str], key: str) -> Result:
        _check_refund_parameters(given, key)
        payment = _found(named)
        amount = _amount(given["amount"], payment) if "amount" in given else payment.left_minor
        flags = {flag: given.get(flag) == "true" for flag in FLAGS}
        # A refusal from here on comes from work that had begun, so it is stored under the key.
        if refusal := _why_not(payment, amount, flags):
            return Result(self.error(refusal))
        short = self.processor.low_balance
        metadata = {name[9:-1]: given[name] for name in given if name.startswith("metadata[")}
        texts = {name: given.get(name) for name in ("reason", "instructions_email")}
        refund = self.processor.accept(
            payment,
            amount,
            marker=given.get(MARKER, ""),
            status="pending" if short else None,
            reason="insufficient_funds" if short else "",
            details={"key": key, "metadata": metadata, **texts, **flags},
        )
        owner = self.books.payments[refund.payment_id]
        return Result(self._reply(objects.refund(refund, owner)), refund)

    def _route_list(self, kind: str, query: dict[str, str], scope: str, expand: set[str]) -> Call:
        by_payment = "charge" in query or "payment_intent" in query
        payment, cursor = self._named_payment(query, scope), query.get("starting_after", "")
        refunds = payment.refunds if payment else self.books.refunds_by_time[scope]
        after = self.books.refunds.get(cursor)
        of_each = {path.removeprefix("data.") for path in expand if path.startswith("data.")}

        def show_refund(refund: Refund) -> Json | None:
            owner = self.books.payments[refund.payment_id]
            return objects.refund(refund, owner, of_each) if refund.visible else None

        def action() -> Response:
            _refuse_unknown(query, LIST_PARAMETERS | {"charge", "payment_intent"})
            owner = _found(payment) if by_payment else None
            if kind == "refunds":
                return self._page(kind, refunds, after, query, show_refund)
            disputes = owner.disputes if owner else self.books.disputes_by_time[scope]
            last = self.books.changes.get(cursor.replace("dp_", "evt_"))
            return self._page(kind, disputes, last, query, objects.dispute)

        page = objects.page_number(refunds, after, query.get("limit", "10"))
        return Call("lookup" if by_payment else "list", action, payment, page)

    def _list_payments(self, kind: str, query: dict[str, str], scope: str) -> Response:
        render = objects.charge if kind == "charges" else objects.payment_intent

        def show(payment: Payment) -> Json | None:
            return render(payment) if payment.connected_account == scope else None

        _refuse_unknown(query, LIST_PARAMETERS)
        after = self.books.payments.get(query.get("starting_after", ""))
        return self._page(kind, self.books.payments_by_time, after, query, show)

    def _list_events(self, request: Request, scope: str) -> Response:
        query = form(request.query)
        _refuse_unknown(query, LIST_PARAMETERS | {"type"})
        types = _all(request.query, "types") | ({query["type"]} if "type" in query else set())

        def show(change: Change) -> Json | None:
            return objects.event(change) if objects.is_of_type(change, types) else None

        after = self.books.changes.get(query.get("starting_after", ""))
        oldest = int((self.now() - timedelta(days=30)).timestamp())
        return self._page("events", self.books.changes_by_time[scope], after, query, show, oldest)

    def _page(
        self,
        kind: str,
        records: Sequence[Record],
        after: Record | None,
        query: dict[str, str],
        show: Callable[[Record], Json | None],
        oldest: int = 0,
    ) -> Response:
        def number(name: str, default: int) -> int:
            bad = Refusal(400, "parameter_invalid_integer", f"{name} must be a whole number.")
            return whole_number(query[name], bad) if name in query else default

        if not 1 <= (limit := number("limit", 10)) <= 100:
            raise Refusal(400, "parameter_invalid_integer", "limit must be from 1 to 100.")
        if "starting_after" in query and after is None:
            raise Refusal(400, "resource_missing", "starting_after names no such object.")
        walk = newest_first(records, after, since=max(oldest, number("created[gte]", 0)))
        data = list(islice(filter(None, map(show, walk)), limit + 1))
        page = {"object": "list", "data": data[:limit], "has_more": len(data) > limit}
        return self._reply(page | {"url": f"/v1/{kind}"})


def _all(query: str, name: str) -> set[str]:
    """The values of an array parameter, written `name[]` or `name[0]`."""
    return {value for key, value in parse_qsl(query) if key.startswith(f"{name}[")}


def _found(payment: Payment | None) -> Payment:
    if payment is None:
        raise Refusal(404, message="There is no such payment.")
    return payment


def _refuse_unknown(given: Mapping[str, str], known: set[str]) -> None:
    for name in given.keys() - known:
        if not name.startswith(("metadata[", "expand[", "types[")):
            raise Refusal(400, "parameter_unknown", f"The parameter {name} is unknown.")


def _check_refund_parameters(given: dict[str, str], key: str) -> None:
    _refuse_unknown(given, REFUND_PARAMETERS)
    if ("charge" in given) == ("payment_intent" in given):
        raise Refusal(400, "parameter_missing", "Give one of charge and payment_intent.")
    if len(key) > 255:
        raise Refusal(400, message="An idempotency key has at most 255 characters.")
    if given.get("reason", REASONS[0]) not in REASONS:
        raise Refusal(400, message=f"reason must be one of {', '.join(REASONS)}.")
    if any(given.get(flag, "true") not in ("true", "false") for flag in FLAGS):
        raise Refusal(400, message="A boolean is true or false.")


def _amount(text: str, payment: Payment) -> int:
    bad = Refusal(400, "parameter_invalid_integer", "This amount is not valid in the currency.")
    amount = whole_number(text, bad)
    if amount < 1 or (objects.UNITS.exponent(payment.currency) == 3 and amount % 10):
        raise bad
    try:
        return objects.UNITS.to_minor(amount, payment.currency)
    except ValueError:
        raise bad from None


def _why_not(payment: Payment, amount: int, flags: dict[str, bool]) -> Refusal | None:
    if payment.disputes:
        return Refusal(400, "charge_disputed", "The charge has been charged back.")
    if payment.left_minor <= 0:
        return Refusal(400, "charge_already_refunded", "The charge is refunded in full.")
    if amount > payment.left_minor:
        return Refusal(400, message="The amount is more than the charge has left.")
    if flags["reverse_transfer"] and not payment.destination:
        return Refusal(400, message="The charge has no transfer to reverse.")
    if flags["refund_application_fee"] and not payment.application_fee_minor:
        return Refusal(400, message="The charge has no application fee to refund.")
    return None
