"""The queue's tabs, and the bulk actions that a `QueueGroup` can name."""

from dataclasses import dataclass

from refunds.domain.queue import Tab

TAB_LABELS = {
    Tab.YOU: "Needs you",
    Tab.SECOND: "Needs a second person",
    Tab.DESK: "The desk is handling",
    Tab.CLOSED: "Closed",
}


@dataclass(frozen=True, slots=True)
class Bulk:
    label: str
    url_name: str
    of: str  # Whose id the address takes: "refund" or "case".
    confirm: str = ""
    needs_note: bool = False


BULK_ACTIONS = {
    "look_up": Bulk("Look up", "admin:lookup", "refund"),
    "replay": Bulk(
        "Replay",
        "admin:replay",
        "refund",
        "Each request is sent again, unchanged. A refund that was made is not made twice. "
        "One that never arrived is made now, and the money moves.",
    ),
    "replace": Bulk(
        "Replace",
        "admin:replace_unchanged",
        "refund",
        "Each is requested again for the same amount. Once it is approved, the money moves.",
    ),
    "close": Bulk(
        "Close as reviewed",
        "admin:case_close",
        "case",
        "You state that you have checked each one. A closed case cannot be opened again.",
        needs_note=True,
    ),
}
