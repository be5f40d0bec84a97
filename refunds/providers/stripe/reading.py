"""A payment and its refunds. One call shows both, unless there are more than ten refunds."""

import re
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import quote

from refunds.domain.evidence import ObservedPayment
from refunds.providers.base import NotFound
from refunds.providers.http import CallFailed
from refunds.providers.stripe.changes import Query
from refunds.providers.stripe.objects import UNITS, Charge, Page, PaymentIntent, Refund
from refunds.providers.wire import Unreadable

MAX_PAGES = 100
Get = Callable[[str, Query], Any]


def read_payment(get: Get, payment_id: str, known_refund_ids: Collection[str]) -> ObservedPayment:
    try:
        charge = _charge_of(get, payment_id)
    except NotFound as missing:
        missing.no_such_payment = True
        raise
    if isinstance(charge, PaymentIntent):
        nothing = UNITS.read(0, charge.currency)
        return ObservedPayment(id=charge.id, captured=nothing, customer=charge.customer or "")
    canonical = charge.payment_intent or charge.id
    if payment_id not in (canonical, charge.id):
        raise Unreadable("it is about another payment")
    found = _refunds_of(get, charge)
    for refund_id in known_refund_ids:
        if refund_id not in found and (fetched := _fetch(get, refund_id)):
            found[refund_id] = fetched
    not_refunds = tuple(each.id for each in found.values() if _is_no_refund(get, each, charge))
    # The total counts those too.
    listed = sum(UNITS.read(each.amount, each.currency).minor for each in found.values())
    refunded = UNITS.read(charge.amount_refunded if charge.captured else 0, charge.currency)
    return ObservedPayment(
        id=canonical,
        aliases=() if canonical == charge.id else (charge.id,),
        refunds=tuple(each.observed() for each in found.values() if each.id not in not_refunds),
        not_refunds=not_refunds,
        captured=UNITS.read(charge.taken, charge.currency),
        unlisted_minor=max(refunded.minor - listed, 0),
        customer=charge.customer or "",
        customer_name=charge.name or "",
        customer_email=charge.email or charge.receipt_email or "",
        disputed=charge.disputed,
        choices=charge.choices(),
    )


def _charge_of(get: Get, payment_id: str) -> Charge | PaymentIntent:
    """Gives the payment intent if it has no charge."""
    segment = quote(payment_id, safe="")
    if not payment_id.startswith("pi_"):
        return Charge.read(get(f"charges/{segment}", [("expand[]", "refunds")]))
    expand = [("expand[]", "latest_charge.refunds")]
    intent = PaymentIntent.read(get(f"payment_intents/{segment}", expand))
    if intent.id != payment_id:
        raise Unreadable("it is about another payment")
    charge = intent.latest_charge
    if isinstance(charge, str):
        charge = get(f"charges/{quote(charge, safe='')}", [("expand[]", "refunds")])
    if charge is None:
        return intent
    return Charge.read(charge).model_copy(update={"payment_intent": intent.id})


def _refunds_of(get: Get, charge: Charge) -> dict[str, Refund]:
    if charge.refunds and not charge.refunds.has_more:
        return {each.id: each for each in map(Refund.read, charge.refunds.data)}
    found: dict[str, Refund] = {}
    after = ""
    for _ in range(MAX_PAGES):
        position = [("starting_after", after)] if after else []
        page = Page.read(get("refunds", [("charge", charge.id), ("limit", "100"), *position]))
        found |= {each.id: each for each in map(Refund.read, page.data)}
        after = page.next_after(after)
        if not after:
            return found
    raise CallFailed(f"The payment has more than {MAX_PAGES} pages of refunds.")


def _fetch(get: Get, refund_id: str) -> Refund | None:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", refund_id):
        return None
    try:
        return Refund.read(get(f"refunds/{refund_id}", []))
    except NotFound:
        return None


def _is_no_refund(get: Get, refund: Refund, charge: Charge) -> bool:
    if refund.source_transfer_reversal:
        return True
    if refund.charge != charge.id or not charge.may_be_released_by(refund):
        return False
    if not charge.captured:
        return True
    try:
        whole = get(f"refunds/{quote(refund.id, safe='')}", [("expand[]", "balance_transaction")])
    except CallFailed as failure:
        if failure.answer and failure.answer.status == 403:
            # No fault of the account: its other payments can be read.
            raise CallFailed(
                "The payment was captured in part. To tell its released rest from a refund, "
                f"the key needs the permission balance_read. {failure.detail}",
                is_about_one_payment=True,
            ) from None
        raise
    return Refund.read(whole).category == "partial_capture_reversal"
