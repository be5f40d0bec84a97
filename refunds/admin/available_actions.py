"""Words the domain's available actions as the buttons of a refund's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from refunds.domain.actions import RIGHTS, History, WhyNot, available_actions
from refunds.domain.errors import NotAllowed
from refunds.domain.evidence import Source
from refunds.models import Refund, Sighting, User
from refunds.queries.timeline import Entry, Kind
from refunds.services.approving import adds_approval
from refunds.store.payment_aggregate import PaymentAggregate

_LABELS = {"lookup": "Look up now", "finding": "Record a finding", "cancel": "Cancel the refund"}


@dataclass(frozen=True, slots=True)
class AvailableAction:
    name: str
    label: str
    why_not: str | None
    is_recommended: bool


def available_actions_for(
    payment: PaymentAggregate, refund: Refund, user: User, *, story: Sequence[Entry], now: datetime
) -> list[AvailableAction]:
    """The recommended one first."""
    own = [entry for entry in story if entry.refund_id == refund.pk]
    findings = [entry.action for entry in own if entry.kind == Kind.FINDING]
    observed = [(e.action, e.details["outcome"]) for e in own if e.kind == Kind.OBSERVATION]
    urls = [entry.details["request"]["url"] for entry in own if "request" in entry.details]
    history = History(
        adds_approval=adds_approval(refund, user),
        sent_to=urls[-1] if urls else "",
        finding_is_waiting=findings[-1:] == ["finding_recorded"],
        lookup_missed=observed[-1:] == [(Source.LOOKUP, Sighting.MISSED)],
    )
    found, best = available_actions(payment, refund, user, history, now=now)
    actions = [
        AvailableAction(
            name, _LABELS.get(name, name.capitalize()), _worded(name, why), name == best
        )
        for name, why in found.items()
    ]
    return sorted(actions, key=lambda action: not action.is_recommended)


def _worded(name: str, why_not: WhyNot) -> str | None:
    """Beside a button, the commonest refusals are shorter than in an error."""
    if not isinstance(why_not, NotAllowed):
        return why_not
    shorter = {
        "missing_role": f"Needs the role {' or '.join(RIGHTS[name].roles)}.",
        "own_request": "It was requested by you or for you.",
    }
    return shorter.get(why_not.code, why_not.message)
