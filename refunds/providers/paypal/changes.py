"""What changed on a PayPal account: refunds from transaction search, then disputes."""

from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlencode

from refunds.domain.evidence import Status
from refunds.providers.events import Changes, Cursor, ObservedDispute, ProviderEvent
from refunds.providers.paypal.objects import Dispute, Disputes, PayPalId, marker_among
from refunds.providers.paypal.reading import Get
from refunds.providers.wire import Id, Text, Unreadable, Wire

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


class _Search(Wire):
    transaction_details: list[_Transaction]
    total_pages: int


class _Owner(Wire):
    account_number: Id | None = None


def read_merchant_id(get: Get, *, now: datetime) -> str | None:
    """A search names its merchant. It asks about a past day, since the newest may be refused."""
    moment = f"{now.astimezone(UTC) - timedelta(days=2):%Y-%m-%dT%H:%M:%SZ}"
    query = urlencode({"start_date": moment, "end_date": moment, "page_size": 1})
    return _Owner.read(get(f"/v1/reporting/transactions?{query}")).account_number


def read_page(get: Get, *, since: datetime, cursor: Cursor | None, now: datetime) -> Changes:
    if cursor is None:
        cursor = {"start": int((since - SEARCH_LAG).timestamp()), "page": 1}
    if "start" in cursor:
        return _refunds(get, cursor["start"], cursor["page"], now)
    return _disputes(get, since, cursor["token"], now)


def _refunds(get: Get, start: int, page: int, now: datetime) -> Changes:
    """The search is hours behind, so a row is a reason to look up and not evidence."""
    first = datetime.fromtimestamp(start, UTC)
    last = first + SEARCH_SPAN
    query = {
        "start_date": f"{first:%Y-%m-%dT%H:%M:%SZ}",
        "end_date": f"{last:%Y-%m-%dT%H:%M:%SZ}",
        "transaction_type": _REFUND,
        "page_size": 500,
        "page": page,
    }
    search = _Search.read(get(f"/v1/reporting/transactions?{urlencode(query)}"))
    cursor: Cursor = {"token": ""}
    if page < search.total_pages:
        cursor = {"start": start, "page": page + 1}
    elif last < now:
        cursor = {"start": int(last.timestamp()), "page": 1}
    rows = (transaction.transaction_info for transaction in search.transaction_details)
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
