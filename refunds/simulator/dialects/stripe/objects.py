"""The books' records as Stripe's JSON objects, and as rows of its itemised balance report."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from datetime import UTC
from fnmatch import fnmatchcase

from refunds.simulator.amounts import Units, major
from refunds.simulator.books import Change, Movement, Payment, Refund
from refunds.simulator.wire import Json

API_VERSION = "2025-04-30.basil"
UNITS = Units({"MGA": 0, "ISK": 2, "UGX": 2})
# With the optional columns that name the refund.
REPORT_HEADER = (
    "balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,"
    "charge_id,payment_intent_id,customer_facing_amount,customer_facing_currency,"
    "refund_metadata[refund_desk_key]"
)
CATEGORIES = {
    "payment": "charge",
    "refund": "refund",
    "return": "refund_failure",
    "dispute": "dispute",
}


def _money(subject: Payment | Refund) -> Json:
    amount = UNITS.from_minor(subject.amount_minor, subject.currency)
    return {"amount": amount, "currency": subject.currency.lower()}


def _common(payment: Payment) -> Json:
    fee = UNITS.from_minor(payment.application_fee_minor, payment.currency)
    destination = payment.destination
    return {
        **_money(payment),
        "application_fee_amount": fee or None,
        "created": payment.position[0],
        "customer": payment.customer or None,
        "description": None,
        "livemode": False,
        "metadata": {},
        "on_behalf_of": None,
        "receipt_email": None,
        "status": "succeeded",
        "transfer_data": {"destination": destination} if destination else None,
    }


def _within(field: str, expand: Collection[str]) -> set[str]:
    """The paths that go through `field`, less that step. "" stands for the field itself."""
    return {path.partition(".")[2] for path in expand if path.partition(".")[0] == field}


def captured_minor(payment: Payment) -> int:
    released = sum(r.amount_minor for r in payment.refunds if "release" in r.details)
    return payment.amount_minor - released


def payment_intent(payment: Payment, expand: Collection[str] = ()) -> Json:
    inner = _within("latest_charge", expand)
    common = _common(payment)
    return {
        "id": payment.id,
        "object": "payment_intent",
        **common,
        "amount_received": UNITS.from_minor(captured_minor(payment), payment.currency),
        "capture_method": "automatic",
        "client_secret": f"{payment.id}_secret_simulated",
        "confirmation_method": "automatic",
        "latest_charge": charge(payment, inner) if inner else payment.other_id,
        "payment_method_types": ["card"],
    }


def charge(payment: Payment, expand: Collection[str] = ()) -> Json:
    common, suffix = _common(payment), payment.id[3:]
    shown = payment.visible_refunded_minor
    captured = UNITS.from_minor(captured_minor(payment), payment.currency)
    payer = {"email": payment.customer_email or None, "name": payment.customer_name or None}
    return {
        "id": payment.other_id,
        "object": "charge",
        **common,
        **({"transfer": f"tr_{suffix}"} if payment.destination else {}),
        **({"refunds": _newest_refunds(payment)} if _within("refunds", expand) else {}),
        "amount_captured": captured or None,  # Null on a cancelled one, before 2025.
        "amount_refunded": UNITS.from_minor(shown, payment.currency),
        "application_fee": f"fee_{suffix}" if payment.application_fee_minor else None,
        "billing_details": {"address": None, "phone": None, **payer},
        "captured": bool(captured),
        "disputed": bool(payment.disputes),
        "paid": True,
        "payment_intent": payment.id,
        "payment_method_details": {"type": "card", "card": {"brand": "visa", "last4": "4242"}},
        "refunded": shown >= payment.amount_minor,
    }


def _newest_refunds(payment: Payment) -> Json:
    visible = [each for each in reversed(payment.refunds) if each.visible]
    return {
        "object": "list",
        "data": [refund(each, payment) for each in visible[:10]],
        "has_more": len(visible) > 10,
        "url": f"/v1/charges/{payment.other_id}/refunds",
    }


def _category(record: Refund) -> str:
    return "partial_capture_reversal" if "release" in record.details else "refund"


def _balance_transaction(record: Refund, payment: Payment, expand: Collection[str]) -> object:
    if not captured_minor(payment):
        return None
    name = f"txn_{record.id[3:]}"
    if "balance_transaction" not in expand:
        return name
    return {"id": name, "type": "refund", "reporting_category": _category(record)}


def refund(record: Refund, payment: Payment, expand: Collection[str] = ()) -> Json:
    details, suffix = record.details, record.id[3:]
    marker = {"refund_desk_key": record.marker} if record.marker else {}
    is_reversal = "transfer_reversal" in details
    trace = {"reference": f"trace{suffix[:12]}", "reference_status": "available"}
    shown: Json = {
        "id": record.id,
        "object": "refund",
        **_money(record),
        "balance_transaction": _balance_transaction(record, payment, expand),
        "charge": charge(payment) if "charge" in expand else payment.other_id,
        "created": int(record.created_at.timestamp()),
        "metadata": details.get("metadata", marker),
        "payment_intent": None if is_reversal else payment.id,
        "reason": details.get("reason"),
        "source_transfer_reversal": f"trr_{suffix}" if is_reversal else None,
        "status": record.status,
        "transfer_reversal": f"trr_{suffix}" if details.get("reverse_transfer") else None,
    }
    if payment.method != "card":  # A card's trace number takes days to come.
        shown["destination_details"] = {"type": payment.method, payment.method: trace}
    if record.status == "failed":
        shown["failure_reason"] = record.reason or "declined"
        shown["failure_balance_transaction"] = f"txn_back{suffix}"
    elif record.reason == "requires_action":
        shown["status"] = "requires_action"
    elif record.status == "pending":
        shown["pending_reason"] = record.reason or "processing"
    return shown


def dispute(change: Change) -> Json:
    return {
        "id": change.id.replace("evt_", "dp_"),
        "object": "dispute",
        **_money(change.payment),
        "balance_transactions": [],
        "charge": change.payment.other_id,
        "created": change.position[0],
        "evidence": {},
        "evidence_details": {"has_evidence": False, "past_due": False, "submission_count": 0},
        "is_charge_refundable": False,
        "livemode": False,
        "metadata": {},
        "payment_intent": change.payment.id,
        "reason": "general",
        "status": "needs_response",
    }


def event_type(change: Change) -> str:
    if change.refund is None:
        return "charge.dispute.created"
    if change.previous is None:
        return "refund.created"
    return "refund.failed" if change.refund.status == "failed" else "refund.updated"


def is_of_type(change: Change, patterns: Collection[str]) -> bool:
    return not patterns or any(fnmatchcase(event_type(change), each) for each in patterns)


def event(change: Change) -> Json:
    record, account = change.refund, change.payment.connected_account
    key = record.details.get("key") if record and change.previous is None else None
    return {
        "id": change.id,
        "object": "event",
        **({"account": account} if account else {}),
        "api_version": API_VERSION,
        "created": change.position[0],
        "data": {"object": refund(record, change.payment) if record else dispute(change)},
        "livemode": False,
        "pending_webhooks": 0,
        "request": {"id": None, "idempotency_key": key or None},
        "type": event_type(change),
    }


def page_number(refunds: Sequence[Refund], after: Refund | None, limit: str) -> int:
    """Which page of a walk from the newest refund this cursor begins."""
    if after is None or not limit.isdecimal() or len(limit) > 3:
        return 1
    passed = len(refunds) - bisect_left(refunds, after.position, key=lambda each: each.position)
    return passed // max(int(limit), 1) + 1


def transaction_id(movement: Movement) -> str:
    return f"txn_{movement.subject.id[3:]}{movement.position[1]}"


def category_of(movement: Movement) -> str:
    refund = movement.refund
    return _category(refund) if refund and movement.kind == "refund" else CATEGORIES[movement.kind]


def report_row(movement: Movement) -> list[object]:
    payment, refund, subject = movement.payment, movement.refund, movement.subject
    settled, sign = movement.settled, -1 if movement.is_debit else 1
    gross, fee = sign * settled.gross_minor, settled.fee_minor
    return [
        transaction_id(movement),
        f"{movement.at.astimezone(UTC):%Y-%m-%d %H:%M:%S}",
        settled.currency.lower(),
        *(major(minor, settled.currency) for minor in (gross, fee, gross - fee)),
        category_of(movement),
        refund.id if refund else payment.other_id,
        *(payment.other_id, payment.id),
        *(major(sign * subject.amount_minor, subject.currency), subject.currency.lower()),
        refund.marker if refund else "",
    ]
