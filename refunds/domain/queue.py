"""The review queue's groups. Each kind of case has one, and so has each step here."""

from dataclasses import dataclass
from enum import StrEnum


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


class Step(StrEnum):
    """What comes next, where a case's kind does not say or a refund has no case."""

    REPLAY = "replay"
    ASK_PROVIDER = "ask_provider"
    CONFIRM_FINDING = "confirm_finding"
    CONFIRM_RETRACTION = "confirm_retraction"
    AGREE_TO_CLOSE = "agree_to_close"
    FOLLOW = "follow"
    SEND = "send"


STEP_GROUPS: dict[str, QueueGroup] = {
    Step.REPLAY: QueueGroup(
        urgency=30,
        title="No answer: replay while it is still safe",
        advice="The desk does not replay by itself with this provider. Look up first, then replay.",
        actions=("look_up", "replay"),
    ),
    Step.ASK_PROVIDER: QueueGroup(
        urgency=40,
        title="Check with the provider: safe retries have ended",
        advice="Look up once more. If nothing is found, ask the provider and record a finding.",
        actions=("look_up",),
    ),
    Step.CONFIRM_FINDING: QueueGroup(
        urgency=130,
        title="Confirm a finding",
        advice="Check the evidence yourself, then confirm or dismiss it.",
        tab=Tab.SECOND,
        tone="info",
        alerts=False,
    ),
    Step.CONFIRM_RETRACTION: QueueGroup(
        urgency=140,
        title="Agree to retract a finding",
        advice="Somebody holds that a confirmed finding is wrong. "
        "Read why, then agree or turn it down.",
        tab=Tab.SECOND,
    ),
    Step.AGREE_TO_CLOSE: QueueGroup(
        urgency=150,
        title="Agree to close a case",
        advice="Read the reason, then agree or turn it down.",
        tab=Tab.SECOND,
        tone="info",
        alerts=False,
    ),
    Step.FOLLOW: QueueGroup(
        urgency=180,
        title="On its way",
        advice="The provider has taken the refund, and has yet to finish it.",
        tab=Tab.DESK,
        tone="info",
        actions=("look_up",),
    ),
    Step.SEND: QueueGroup(
        urgency=190,
        title="Being sent",
        advice="Approved, and next in line.",
        tab=Tab.DESK,
        tone="info",
    ),
}
