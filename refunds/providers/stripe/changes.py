"""What changed on a Stripe account: new refunds, then changes to older ones, then disputes."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

from refunds.domain.evidence import ObservedRefund, Status
from refunds.providers.base import Options
from refunds.providers.events import (
    Changes,
    Cursor,
    ObservedDispute,
    ProviderEvent,
    refund_event,
    unreadable_event,
)
from refunds.providers.stripe.events import Event
from refunds.providers.stripe.objects import Capture, Dispute, Item, Page, Refund
from refunds.providers.wire import Unreadable, from_unix

_NEXT_LIST = {"refunds": "events", "events": "disputes", "disputes": None}
Query = list[tuple[str, str]]


def read_page(
    fetch: Callable[[str, Query], tuple[Page, str]],
    *,
    since: datetime,
    cursor: Cursor | None,
    options: Options,
) -> Changes:
    name, after = (cursor["list"], cursor["after"]) if cursor else ("refunds", "")
    start = max(int(since.timestamp()), 0)
    query = [("created[gte]", str(start)), ("limit", "100")]
    if name == "refunds":
        query.append(("expand[]", "data.charge"))  # To tell a released authorisation.
    if name == "events":
        query += [("types[]", "refund.updated"), ("types[]", "refund.failed")]
    if after:
        query.append(("starting_after", after))
    page, request_id = fetch(name, query)
    found = [_read_item(name, item, options) for item in page.data]
    after = page.next_after(after)
    following = name if after else _NEXT_LIST[name]
    return Changes(
        refunds=tuple(item for item in found if isinstance(item, ObservedRefund)),
        disputes=tuple(item for item in found if isinstance(item, ObservedDispute)),
        events=tuple(item for item in found if isinstance(item, ProviderEvent)),
        cursor={"list": following, "after": after} if following else None,
        request_id=request_id,
    )


def _read_item(
    name: str, item: dict[str, Any], options: Options
) -> ObservedRefund | ObservedDispute | ProviderEvent | None:
    try:
        if name == "disputes":
            return Dispute.read(item).observed()
        event = Event.read(item) if name == "events" else None
        refund = Refund.read(event.object if event else item)
        charge = item.get("charge")
        capture = Capture.read(charge) if isinstance(charge, dict) else None
        may_be_release = capture is not None and capture.may_be_released_by(refund)
        if not refund.is_of_a_payment or (capture and may_be_release and not capture.captured):
            return None
        observed = refund.observed()
    except Unreadable as problem:
        # One odd item must not stop the walk for ever.
        return unreadable_event(name, problem, name=Item.read(item).id)
    account = {key: value for key, value in options.items() if key == "connected_account"}
    if may_be_release:  # A lookup will tell.
        return refund_event(observed, kind="refund.created", options=account)
    if event is None:
        return observed
    # An event shows the refund as it was. Only a failure, being final, is sure to hold still.
    if observed.status is Status.FAILED:
        return replace(observed, changed_at=from_unix(event.created))
    update = refund_event(observed, kind="refund.updated", options=account)
    return replace(update, event_id=Item.read(item).id)
