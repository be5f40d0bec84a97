"""The books' records as PayPal's JSON objects."""

from datetime import UTC, datetime

from refunds.simulator.amounts import Units, iso_exponent, major
from refunds.simulator.books import Change, Movement, Payment, Refund
from refunds.simulator.wire import Json

UNITS = Units({"HUF": 0, "TWD": 0})
MERCHANT_ID = "SHPMERCHANT22"
STATUSES = {"pending": "PENDING", "succeeded": "COMPLETED", "failed": "FAILED"}
# PayPal's schema fixes both the name and the message of each status.
ERRORS = {
    400: (
        "INVALID_REQUEST",
        "Request is not well-formed, syntactically incorrect, or violates schema.",
    ),
    401: (
        "AUTHENTICATION_FAILURE",
        "Authentication failed due to missing authorization header, "
        "or invalid authentication credentials.",
    ),
    403: ("NOT_AUTHORIZED", "Authorization failed due to insufficient permissions."),
    404: ("RESOURCE_NOT_FOUND", "The specified resource does not exist."),
    409: ("RESOURCE_CONFLICT", "The server has detected a conflict while processing this request."),
    422: (
        "UNPROCESSABLE_ENTITY",
        "The requested action could not be performed, semantically incorrect, "
        "or failed business validation.",
    ),
    429: ("RATE_LIMIT_REACHED", "Too many requests."),
    500: ("INTERNAL_SERVER_ERROR", "An internal server error occurred."),
    503: ("SERVICE_UNAVAILABLE", "Service Unavailable."),
}


def timestamp(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def money(subject: Payment | Refund, sign: int = 1) -> Json:
    value = major(sign * subject.amount_minor, subject.currency)
    places = UNITS.exponent(subject.currency)
    return {"currency_code": subject.currency, "value": f"{value:.{places}f}"}


def link(rel: str, href: str) -> Json:
    return {"href": href, "rel": rel, "method": "GET"}


def refund(record: Refund, url: str) -> Json:
    markers = record.details.get("markers", {"custom_id": record.marker})
    pending = {"status_details": {"reason": "ECHECK"}} if record.status == "pending" else {}
    return {
        "id": record.id,
        "status": STATUSES[record.status],
        **pending,
        "amount": money(record),
        **{name: value for name, value in markers.items() if value},
        "payer": {"merchant_id": MERCHANT_ID},
        "create_time": timestamp(record.created_at),
        "update_time": timestamp(record.updated_at),
        "links": [
            link("self", f"{url}/v2/payments/refunds/{record.id}"),
            link("up", f"{url}/v2/payments/captures/{record.payment_id}"),
        ],
    }


def capture(payment: Payment, url: str) -> Json:
    refunded = payment.visible_refunded_minor
    partly = "PARTIALLY_REFUNDED" if refunded else "COMPLETED"
    return {
        "id": payment.id,
        "status": "REFUNDED" if refunded >= payment.amount_minor else partly,
        "amount": money(payment),
        "final_capture": True,
        "supplementary_data": {"related_ids": {"order_id": payment.other_id}},
        "create_time": timestamp(payment.created_at),
        "links": [link("up", f"{url}/v2/checkout/orders/{payment.other_id}")],
    }


def _payer(payment: Payment) -> Json:
    given_name, _, surname = payment.customer_name.rpartition(" ")
    shown = {
        "payer_id": payment.customer,
        "email_address": payment.customer_email,
        "name": surname and {"given_name": given_name, "surname": surname},
    }
    return {name: value for name, value in shown.items() if value}


def sale(payment: Payment, url: str) -> Json:
    """A capture that no order made."""
    shown: Json = capture(payment, url) | {"links": []}
    del shown["supplementary_data"]
    return shown


def sale_refunded(shown: Json, payment: Payment) -> Json:
    """What differs in the event of a sale's refund, whose resource is of Payments v1."""
    amount = shown["amount"]
    resource = {
        "id": shown["id"],
        "sale_id": payment.id,
        "state": "completed",
        "amount": {"total": f"-{amount['value']}", "currency": amount["currency_code"]},
        "invoice_number": shown.get("invoice_id", ""),
    }
    return {"event_type": "PAYMENT.SALE.REFUNDED", "resource_version": "1.0", "resource": resource}


def order(payment: Payment, url: str) -> Json:
    refunds = [refund(each, url) for each in payment.refunds if each.visible]
    payments = {"captures": [capture(payment, url)]} | ({"refunds": refunds} if refunds else {})
    return {
        "id": payment.other_id,
        "intent": "CAPTURE",
        "status": "COMPLETED",
        **({"payer": payer} if (payer := _payer(payment)) else {}),
        "purchase_units": [{"amount": money(payment), "payments": payments}],
        "create_time": timestamp(payment.created_at),
    }


def dispute_summary(change: Change) -> Json:
    return {
        "dispute_id": change.id.replace("WH-", "PP-D-"),
        "create_time": timestamp(change.at),
        "status": "WAITING_FOR_SELLER_RESPONSE",
        "dispute_amount": money(change.payment),
        "dispute_life_cycle_stage": "CHARGEBACK",
    }


def dispute(change: Change) -> Json:
    transactions = [{"seller_transaction_id": change.payment.id}]
    return dispute_summary(change) | {"disputed_transactions": transactions}


def transaction(record: Refund) -> Json:
    info = {
        "transaction_id": record.id,
        "paypal_reference_id": record.payment_id,
        "paypal_reference_id_type": "TXN",
        "transaction_event_code": "T1107",
        "transaction_initiation_date": timestamp(record.created_at),
        "transaction_updated_date": timestamp(record.updated_at),
        "transaction_amount": money(record, -1),
        "transaction_status": {"pending": "P", "succeeded": "S", "failed": "D"}[record.status],
    }
    markers = {"invoice_id": record.marker, "custom_field": record.marker} if record.marker else {}
    return {"transaction_info": info | markers}


def conversion(movement: Movement) -> list[tuple[str, int, str]]:
    """Its two sides: an id, what the balance gained, and the currency. The fee is converted too."""
    subject, settled = movement.subject, movement.settled
    if settled.rate is None:
        return []
    lost = subject.amount_minor * (1 if movement.is_debit else -1) + settled.fee_minor
    cost = (major(lost, subject.currency) * settled.rate).scaleb(iso_exponent(settled.currency))
    number = f"{movement.position[1]:016}"
    return [(f"X{number}", lost, subject.currency), (f"Y{number}", -round(cost), settled.currency)]


def settled_transactions(movement: Movement, record: Refund) -> list[Json]:
    """A refund or its return, with its fee and its conversion."""

    def amount(minor: int, currency: str) -> Json:
        value = f"{major(minor, currency):.{UNITS.exponent(currency)}f}"
        return {"currency_code": currency, "value": value}

    at = timestamp(record.created_at if movement.is_debit else movement.at)
    info = transaction(record)["transaction_info"] | {
        "transaction_initiation_date": at,
        "transaction_amount": money(record, -1 if movement.is_debit else 1),
        "transaction_status": "V" if movement.is_debit and record.status == "failed" else "S",
    }
    if fee := movement.settled.fee_minor:
        info["fee_amount"] = amount(-fee, record.currency)
    sides = [
        {
            "transaction_id": name,
            "paypal_reference_id": record.id,
            "transaction_event_code": "T0200",
            "transaction_initiation_date": at,
            "transaction_amount": amount(minor, currency),
            "transaction_status": "S",
        }
        for name, minor, currency in conversion(movement)
    ]
    return [{"transaction_info": each} for each in (info, *sides)]


def event(change: Change, url: str) -> Json:
    if change.refund is None:
        kind, resource = "CUSTOMER.DISPUTE.CREATED", dispute(change)
    else:
        status, resource = STATUSES[change.refund.status], refund(change.refund, url)
        kind = "PAYMENT.CAPTURE.REFUNDED" if status == "COMPLETED" else f"PAYMENT.REFUND.{status}"
    return {
        "id": change.id,
        "create_time": timestamp(change.at),
        "event_type": kind,
        "event_version": "1.0",
        "resource_type": "refund" if change.refund else "dispute",
        "resource_version": "2.0",
        "summary": kind,
        "resource": resource,
        "links": [link("self", f"{url}/v1/notifications/webhooks-events/{change.id}")],
    }
