"""The review queue's tabs and groups. A kind of case is a group too: see `cases`."""

from dataclasses import dataclass
from enum import StrEnum

from refunds.domain import rights


class Tab(StrEnum):
    YOU = "you"
    SECOND = "second"
    DESK = "desk"
    CLOSED = "closed"


@dataclass(frozen=True, kw_only=True)
class QueueGroup:
    urgency: int  # Groups are listed from the lowest number up.
    title: str
    advice: str
    tab: Tab = Tab.YOU
    tone: str = "warn"  # The colour: "bad", "warn" or "info".
    actions: tuple[str, ...] = ()  # Bulk actions: "look_up", "replay", "replace" or "close".
    alerts: bool = True  # Whether its cases are announced as "a case needs a person".
    right: rights.Right | None = None  # What it takes to follow the advice, if that is a step.

    def advice_for(self, reader: rights.Actor) -> str:
        """Says whose step it is, to a reader who is not offered it."""
        if self.right is None or self.right.allows(reader):
            return self.advice
        return f"For an {rights.one_of(self.right.roles)}: {self.advice}"


class Step(StrEnum):
    """What comes next, where a case's kind does not say or a refund has no case."""

    REPLAY = "replay"
    REPLAY_BLOCKED = "replay_blocked"
    ASK_PROVIDER = "ask_provider"
    CORRECT = "correct"
    AWAIT_REPAIR = "await_repair"
    CONFIRM_FINDING = "confirm_finding"
    CONFIRM_RETRACTION = "confirm_retraction"
    CONFIRM_ADJUSTMENT = "confirm_adjustment"
    APPROVE_NEW_TRY = "approve_new_try"
    AGREE_TO_CLOSE = "agree_to_close"
    OUTSIDE_FAILED = "outside_failed"
    OUTSIDE_PENDING = "outside_pending"
    FOLLOW = "follow"
    SEND = "send"
    AWAIT_ACCOUNT = "await_account"


STEP_GROUPS: dict[str, QueueGroup] = {
    Step.REPLAY: QueueGroup(
        urgency=30,
        title="No answer: replay while it is still safe",
        advice="The desk does not replay by itself with this provider. Look up first, then replay.",
        actions=("look_up", "replay"),
        right=rights.REPLAY,
    ),
    Step.REPLAY_BLOCKED: QueueGroup(
        urgency=33,
        title="No answer: a hold or a stopped account blocks the replay",
        advice="Open the refund to see what blocks it. The time for a safe replay still runs out.",
        actions=("look_up",),
    ),
    Step.ASK_PROVIDER: QueueGroup(
        urgency=40,
        title="Check with the provider: safe retries have ended",
        advice="Look up once more. If nothing is found, ask the provider and record a finding.",
        actions=("look_up",),
        right=rights.LOOK_UP,
    ),
    Step.CORRECT: QueueGroup(
        urgency=63,
        title="The payment cannot take the request",
        advice="Correct the request, "
        "or close the case if the customer was paid another way or is not owed.",
        tone="bad",
        right=rights.PROPOSE_CLOSING,
    ),
    Step.OUTSIDE_FAILED: QueueGroup(
        urgency=65,
        title="Customer still owed: an outside refund failed",
        advice="Look it up once the payment has been refunded again. "
        "Or close its case, if the customer was paid another way or is not owed.",
        tone="bad",
        actions=("look_up_outside",),
        right=rights.LOOK_UP,
    ),
    Step.OUTSIDE_PENDING: QueueGroup(
        urgency=105,
        title="An outside refund is taking too long",
        advice="Look it up, and ask the provider if it has not moved. Do not refund it again.",
        actions=("look_up_outside",),
        right=rights.LOOK_UP,
    ),
    Step.AWAIT_REPAIR: QueueGroup(
        urgency=67,
        title="Failed, but the provider may still pay it",
        advice="Do not pay the customer another way. If nothing has changed after 10 days, "
        "ask the provider, and record its answer as a finding on the refund. "
        "If an outside refund failed, close that refund's case instead.",
        right=rights.RECORD_FINDING,
    ),
    Step.CONFIRM_FINDING: QueueGroup(
        urgency=130,
        title="Confirm a finding",
        advice="Check the evidence yourself, then confirm or dismiss it.",
        tab=Tab.SECOND,
        tone="info",
        alerts=False,
        right=rights.CONFIRM,
    ),
    Step.CONFIRM_RETRACTION: QueueGroup(
        urgency=140,
        title="Agree to retract a finding",
        advice="Somebody holds that a confirmed finding is wrong. "
        "Read why, then agree or turn it down.",
        tab=Tab.SECOND,
        right=rights.CONFIRM,
    ),
    Step.CONFIRM_ADJUSTMENT: QueueGroup(
        urgency=145,
        title="Confirm an adjustment",
        advice="A second person checks the adjustment, then confirms or dismisses it.",
        tab=Tab.SECOND,
        tone="info",
        alerts=False,
    ),
    Step.APPROVE_NEW_TRY: QueueGroup(
        urgency=165,
        title="Customer still owed: a new try awaits approval",
        advice="An approver approves or rejects the new try.",
        tab=Tab.SECOND,
        alerts=False,
    ),
    Step.AGREE_TO_CLOSE: QueueGroup(
        urgency=150,
        title="Agree to close a case",
        advice="Read the reason, then agree or turn it down.",
        tab=Tab.SECOND,
        tone="info",
        alerts=False,
        right=rights.CONFIRM,
    ),
    Step.FOLLOW: QueueGroup(
        urgency=180,
        title="On its way",
        advice="The provider has taken the refund, and has yet to finish it.",
        tab=Tab.DESK,
        tone="info",
        actions=("look_up",),
    ),
    Step.AWAIT_ACCOUNT: QueueGroup(
        urgency=185,
        title="Not being sent: the account has stopped",
        advice="They are approved, and go out when their account sends again.",
        tab=Tab.DESK,
    ),
    Step.SEND: QueueGroup(
        urgency=190,
        title="Being sent",
        advice="Approved, and next in line.",
        tab=Tab.DESK,
        tone="info",
    ),
}
