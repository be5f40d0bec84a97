"""What changed on a PayPal account: refunds from transaction search, then disputes."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import parse_qs, urlencode

from refunds.domain.evidence import Status
from refunds.providers.events import Changes, Cursor, ObservedDispute, ProviderEvent
from refunds.providers.http import CallFailed
from refunds.providers.paypal.objects import Dispute, Disputes, Error, PayPalId, marker_among
from refunds.providers.paypal.reading import Get
from refunds.providers.wire import Id, Instant, Text, Unreadable, Wire, from_unix

SEARCH_LAG = timedelta(hours=3)
SEARCH_SPAN = timedelta(days=31)
DISPUTE_HISTORY = timedelta(days=179)
_REFUND = "T1107"
_STATUSES = {"S": Status.SUCCEEDED, "P": Status.PENDING, "D": Status.FAILED, "V": Status.FAILED}


class _Info(Wire):
    transaction_id: PayPalId
    transaction_event_code: str = _REFUND
    transaction_status: str = ""
    paypal_reference_id: Text | None = None
    invoice_id: Text = ""
    custom_field: Text = ""


class _Transaction(Wire):
    transaction_info: _Info


class Search(Wire):
    transaction_details: list[_Transaction]
    total_pages: int
    last_refreshed_datetime: Instant | None = None  # How far PayPal's data reaches.
    end_date: Instant | None = None  # The last time served, which may be before the one asked.

    def reaches(self, at_most: int) -> int:
        """The last second that this page is sure to cover."""
        served = filter(None, (self.last_refreshed_datetime, self.end_date))
        return min([at_most, *(int(each.timestamp()) for each in served)])


class _Owner(Wire):
    account_number: Id | None = None


class TooManyRows(CallFailed):
    """For the whole query, so paging does not help."""


def search(get: Get, start: int, end: int, **query: object) -> Any:
    """None if PayPal's data does not reach `start` yet."""
    span = {
        name: f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%SZ}"
        for name, second in (("start_date", start), ("end_date", end))
    }
    try:
        return get(f"/v1/reporting/transactions?{urlencode({**span, **query})}")
    except CallFailed as failure:
        error = failure.answer and Error.read_if_valid(failure.answer.content)
        if error and "start date is not available" in error.message:
            return None
        if error and "RESULTSET_TOO_LARGE" in (error.name, *error.issues):
            raise TooManyRows(failure.detail, answer=failure.answer) from None
        raise


def read_merchant_id(get: Get, *, now: datetime) -> str | None:
    """A search names its merchant. It asks about a past day, since the newest may be refused."""
    moment = int((now - timedelta(days=2)).timestamp())
    return _Owner.read(search(get, moment, moment, page_size=1) or {}).account_number


def read_page(get: Get, *, since: datetime, cursor: Cursor | None, now: datetime) -> Changes:
    if cursor is None:
        cursor = {"start": int((since - SEARCH_LAG).timestamp()), "page": 1}
    if "start" in cursor:
        return _refunds(get, cursor, int(now.timestamp()))
    page = _disputes(get, since, cursor["token"], now)
    if page.cursor:
        return replace(page, cursor={**cursor, **page.cursor})
    return replace(page, data_ends_at=from_unix(cursor.get("data_ends")))


def _refunds(get: Get, place: Cursor, now: int) -> Changes:
    """The search is hours behind, so a row is a reason to look up and not evidence.

    A range keeps its end from page to page, and is halved while it has too many rows.
    """
    start, page = min(place["start"], now), place["page"]
    span = place.get("span", int(SEARCH_SPAN.total_seconds()))
    end, until = place.get("end") or min(start + span, now), place.get("until", now)
    try:
        found = search(get, start, end, transaction_type=_REFUND, page_size=500, page=page)
    except TooManyRows:
        if end - start < 2:
            raise
        return Changes(cursor={"start": start, "page": 1, "span": (end - start) // 2})
    if found is None:
        return Changes(cursor={"token": "", "data_ends": start})
    result = Search.read(found)
    # The least of any page: rows that arrive meanwhile can shift those of the later pages.
    reached = result.reaches(place.get("reached", end))
    cursor: Cursor = {"token": ""}
    if page < result.total_pages:
        range_ = {"start": start, "end": end, "span": span, "until": until}
        cursor = {**range_, "page": page + 1, "reached": reached}
    elif reached < end:
        cursor = {"token": "", "data_ends": reached}
    elif end < until:
        cursor = {"start": end, "page": 1, "span": span}
    rows = (transaction.transaction_info for transaction in result.transaction_details)
    events = tuple(
        ProviderEvent(
            kind=_REFUND,
            payment_id=row.paypal_reference_id or "",
            refund_id=row.transaction_id,
            marker=marker_among(row.custom_field, row.invoice_id),
            claimed_status=_STATUSES.get(row.transaction_status),
        )
        for row in rows
        if row.transaction_event_code == _REFUND
    )
    return Changes(events=events, cursor=cursor)


def _disputes(get: Get, since: datetime, token: str, now: datetime) -> Changes:
    first = max(since, now - DISPUTE_HISTORY).astimezone(UTC)
    query = {"start_time": f"{first:%Y-%m-%dT%H:%M:%S}.000Z", "page_size": "20"}
    if token:
        query["next_page_token"] = token
    page = Disputes.read(get(f"/v1/customer/disputes?{urlencode(query)}"))
    disputes: list[ObservedDispute] = []
    for item in page.items:
        path = f"/v1/customer/disputes/{item.dispute_id}"
        disputes += item.observed() or Dispute.read(get(path)).observed()
    link = next((link.href for link in page.links if link.rel == "next"), None)
    if link is None:
        return Changes(disputes=tuple(disputes))
    # Only the token is taken from the link, so that no reply can send our credentials elsewhere.
    following = parse_qs(link.partition("?")[2]).get("next_page_token", [token])[0]
    if following == token:
        raise Unreadable("the list says that it has more, but does not move on")
    return Changes(disputes=tuple(disputes), cursor={"token": following})
