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


def payment_intent(payment: Payment, expand: Collection[str] = ()) -> Json:
    common = _common(payment)
    return {
        "id": payment.id,
        "object": "payment_intent",
        **common,
        "amount_received": common["amount"],
        "capture_method": "automatic",
        "client_secret": f"{payment.id}_secret_simulated",
        "confirmation_method": "automatic",
        "latest_charge": charge(payment) if "latest_charge" in expand else payment.other_id,
        "payment_method_types": ["card"],
    }


def charge(payment: Payment) -> Json:
    common, suffix = _common(payment), payment.id[3:]
    shown = payment.visible_refunded_minor
    return {
        "id": payment.other_id,
        "object": "charge",
        **common,
        **({"transfer": f"tr_{suffix}"} if payment.destination else {}),
        "amount_captured": common["amount"],
        "amount_refunded": UNITS.from_minor(shown, payment.currency),
        "application_fee": f"fee_{suffix}" if payment.application_fee_minor else None,
        "billing_details": {"address": None, "email": None, "name": None, "phone": None},
        "captured": True,
        "disputed": bool(payment.disputes),
        "paid": True,
        "payment_intent": payment.id,
        "payment_method_details": {"type": "card", "card": {"brand": "visa", "last4": "4242"}},
        "refunded": shown >= payment.amount_minor,
    }


def refund(record: Refund, payment: Payment, expand: Collection[str] = ()) -> Json:
    """`expand` is that of a list, so its paths begin with `data`."""
    details, suffix = record.details, record.id[3:]
    marker = {"refund_desk_key": record.marker} if record.marker else {}
    shown: Json = {
        "id": record.id,
        "object": "refund",
        **_money(record),
        "balance_transaction": f"txn_{suffix}",
        "charge": charge(payment) if "data.charge" in expand else payment.other_id,
        "created": int(record.created_at.timestamp()),
        "metadata": details.get("metadata", marker),
        "payment_intent": payment.id,
        "reason": details.get("reason"),
        "status": record.status,
        "transfer_reversal": f"trr_{suffix}" if details.get("reverse_transfer") else None,
    }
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


def report_row(movement: Movement) -> list[object]:
    payment, refund, subject = movement.payment, movement.refund, movement.subject
    gross = major(subject.amount_minor * (-1 if movement.is_debit else 1), subject.currency)
    currency = subject.currency.lower()
    return [
        f"txn_{subject.id[3:]}{movement.position[1]}",
        f"{movement.at.astimezone(UTC):%Y-%m-%d %H:%M:%S}",
        *(currency, gross, major(0, subject.currency), gross),
        CATEGORIES[movement.kind],
        refund.id if refund else payment.other_id,
        *(payment.other_id, payment.id, gross, currency),
        refund.marker if refund else "",
    ]
