"""Each next step in the queue, most urgent first, in the words of the people who take it."""

from dataclasses import dataclass
from enum import StrEnum

from refunds.domain.cases import CaseKind
from refunds.queries.queue import Step


class Tab(StrEnum):
    YOU = "you"
    SECOND = "second"
    DESK = "desk"
    CLOSED = "closed"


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


@dataclass(frozen=True, slots=True)
class Wording:
    tab: Tab
    tone: str
    title: str
    advice: str
    buttons: tuple[Bulk, ...] = ()


_LOOK_UP = Bulk("Look up", "admin:lookup", "refund")
_REPLAY = Bulk(
    "Replay",
    "admin:replay",
    "refund",
    "Each request is sent again, unchanged. A refund that was made is not made twice. "
    "One that never arrived is made now, and the money moves.",
)
_REPLACE = Bulk(
    "Replace",
    "admin:replace_unchanged",
    "refund",
    "Each is requested again for the same amount. Once it is approved, the money moves.",
)
_CLOSE = Bulk(
    "Close as reviewed",
    "admin:case_close",
    "case",
    "You state that you have checked each one. A closed case cannot be opened again.",
    needs_note=True,
)
_OWED = "Replace the refund, or close the case if the customer was paid another way or is not owed."

STEPS: dict[str, Wording] = {
    CaseKind.DUPLICATE: Wording(
        Tab.YOU,
        "bad",
        "Refunded twice",
        "Ask the provider to stop one, or recover it from the customer. Then resume the account.",
    ),
    CaseKind.ACCOUNT: Wording(
        Tab.YOU,
        "bad",
        "An account has stopped sending",
        "Its approved refunds wait, and go out when it works again.",
    ),
    Step.REPLAY: Wording(
        Tab.YOU,
        "warn",
        "No answer: replay while it is still safe",
        "The desk does not replay by itself with this provider. Look up first, then replay.",
        (_LOOK_UP, _REPLAY),
    ),
    Step.ASK_PROVIDER: Wording(
        Tab.YOU,
        "warn",
        "Check with the provider: safe retries have ended",
        "Look up once more. If nothing is found, ask the provider and record a finding.",
        (_LOOK_UP,),
    ),
    CaseKind.LATE_FAILURE: Wording(
        Tab.YOU, "bad", "Customer still owed: the bank sent it back", _OWED, (_REPLACE,)
    ),
    CaseKind.FAILED: Wording(
        Tab.YOU, "bad", "Customer still owed: the refund failed", _OWED, (_REPLACE,)
    ),
    CaseKind.MISMATCH: Wording(
        Tab.YOU,
        "bad",
        "The provider shows something else",
        "Ask the provider what was paid, and to whom. Closing takes two people.",
    ),
    CaseKind.DISPUTE: Wording(
        Tab.YOU,
        "warn",
        "Refunded and disputed",
        "The customer may be paid twice. Answer the dispute with the refund's evidence page.",
        (_CLOSE,),
    ),
    CaseKind.OUTSIDE_REFUND: Wording(
        Tab.YOU,
        "warn",
        "Refunded outside the desk",
        "Find out who made it, and whether it was meant. Closing accepts it into the books.",
        (_CLOSE,),
    ),
    CaseKind.OVERDUE: Wording(
        Tab.YOU,
        "warn",
        "Taking too long",
        "Look it up, and ask the provider if it has not moved. Do not refund it again.",
        (_LOOK_UP,),
    ),
    CaseKind.UNMATCHED_REPORT_ROW: Wording(
        Tab.YOU,
        "warn",
        "In a report, but not in the desk",
        "Find the row at the provider, and note what it is.",
        (_CLOSE,),
    ),
    CaseKind.MISSING_FROM_REPORT: Wording(
        Tab.YOU,
        "warn",
        "In the desk, but not in a report",
        "Import the next report. If it is still missing, ask the provider.",
        (_LOOK_UP, _CLOSE),
    ),
    Step.CONFIRM_FINDING: Wording(
        Tab.SECOND,
        "info",
        "Confirm a finding",
        "Check the evidence yourself, then confirm or dismiss it.",
    ),
    Step.CONFIRM_RETRACTION: Wording(
        Tab.SECOND,
        "warn",
        "Agree to retract a finding",
        "Somebody holds that a confirmed finding is wrong. Read why, then agree or turn it down.",
    ),
    Step.AGREE_TO_CLOSE: Wording(
        Tab.SECOND,
        "info",
        "Agree to close a case",
        "Read the reason, then agree or turn it down.",
    ),
    CaseKind.HELD: Wording(
        Tab.SECOND,
        "warn",
        "On hold for an approver",
        "Something came up after the approval. An approver releases or cancels the refund.",
    ),
    CaseKind.UNKNOWN: Wording(
        Tab.DESK,
        "warn",
        "No answer yet",
        "The desk keeps checking, and retries only in a way that cannot pay twice.",
        (_LOOK_UP,),
    ),
    Step.FOLLOW: Wording(
        Tab.DESK,
        "info",
        "On its way",
        "The provider has taken the refund, and has yet to finish it.",
        (_LOOK_UP,),
    ),
    Step.SEND: Wording(Tab.DESK, "info", "Being sent", "Approved, and next in line."),
}

KIND_LABELS: dict[str, str] = {
    CaseKind.UNKNOWN: "Outcome unknown",
    CaseKind.OVERDUE: "Taking too long",
    CaseKind.FAILED: "Failed",
    CaseKind.LATE_FAILURE: "Sent back by the bank",
    CaseKind.HELD: "On hold",
    CaseKind.DUPLICATE: "Refunded twice",
    CaseKind.MISMATCH: "Mismatch",
    CaseKind.OUTSIDE_REFUND: "Refunded outside the desk",
    CaseKind.DISPUTE: "Refunded and disputed",
    CaseKind.UNMATCHED_REPORT_ROW: "Only in a report",
    CaseKind.MISSING_FROM_REPORT: "Missing from a report",
    CaseKind.ACCOUNT: "Account stopped",
}
