"""A capture and its refunds. PayPal lists them only on the capture's order.

A subscription's payment has no order. Its refunds are read by id, once a reply, a webhook or
the search has named them.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

from refunds.domain.evidence import ObservedPayment, ObservedRefund
from refunds.domain.money import Money
from refunds.providers.base import NotFound
from refunds.providers.paypal.objects import ID, Capture, Disputes, Order, Refund
from refunds.providers.wire import Unreadable

Get = Callable[[str], Any]


def read_capture(
    get: Get, capture_id: str, *, known_refund_ids: Collection[str], until_key: str
) -> ObservedPayment:
    try:
        capture = Capture.read(get(f"/v2/payments/captures/{quote(capture_id, safe='')}"))
    except NotFound as missing:
        missing.no_such_payment = True
        raise
    if capture.id != capture_id:
        raise Unreadable("it is about another payment")
    order_id = capture.order_id
    try:
        order = Order.read(get(f"/v2/checkout/orders/{order_id}")) if order_id else None
    except NotFound:
        order = None
    listed = _refunds_on(order, get, capture_id, until_key) if order else ()
    found = {refund.id: refund for refund in listed}
    for refund_id in known_refund_ids:
        if refund_id not in found and re.fullmatch(ID, refund_id):
            with suppress(NotFound):
                found[refund_id] = _fetch(get, refund_id).observed(capture_id)
    payment = ObservedPayment(id=capture_id, refunds=tuple(found.values()))
    if until_key and any(refund.marker == until_key for refund in payment.refunds):
        return payment
    captured = capture.amount.money()
    if capture.status in ("DECLINED", "FAILED"):
        captured = Money(0, captured.currency)
    refunded = captured.minor if capture.status == "REFUNDED" else 0
    disputes = get(f"/v1/customer/disputes?{urlencode({'disputed_transaction_id': capture_id})}")
    return replace(
        payment,
        captured=captured,
        unlisted_minor=max(refunded - sum(refund.money.minor for refund in payment.refunds), 0),
        has_unlisted_refunds=order is None and capture.status == "PARTIALLY_REFUNDED",
        customer=order.payer.payer_id if order else "",
        customer_name=order.payer.full_name if order else "",
        customer_email=(order.payer.email_address or "") if order else "",
        disputed=bool(Disputes.read(disputes).items),
    )


def _refunds_on(
    order: Order, get: Get, capture_id: str, until_key: str
) -> Iterator[ObservedRefund]:
    for unit in order.purchase_units:
        captures = [capture.id for capture in unit.payments.captures]
        only_capture = captures[0] if len(captures) == 1 else ""
        for listed in unit.payments.refunds:
            is_clear = listed.is_whole and (listed.capture_id or only_capture)
            refund = listed if is_clear else _fetch(get, listed.id)
            owner = refund.capture_id or listed.capture_id or only_capture
            if not owner:
                raise Unreadable("a refund of the order does not name its capture")
            # Our key on another capture is a mismatch that the desk must see.
            if owner == capture_id or (until_key and refund.marker == until_key):
                yield refund.observed(owner)


def _fetch(get: Get, refund_id: str) -> Refund:
    return Refund.read(get(f"/v2/payments/refunds/{refund_id}"))
