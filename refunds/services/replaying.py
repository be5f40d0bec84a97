"""An operator's replay: the stored request is sent again under its key."""

from uuid import UUID

from refunds.domain import rights
from refunds.domain.errors import Conflict
from refunds.domain.evidence import FailedLookup
from refunds.domain.sending import LookUpLater, Replay, next_action, why_not_replayable
from refunds.domain.states import State
from refunds.models import Refund, User
from refunds.queries.refunds import last_sent_to
from refunds.services import lookups, provider_time, sending
from refunds.store import attempts
from refunds.store.attempts import OpenAttempt
from refunds.store.commit import commit_on
from refunds.store.lookup_results import LookupResult
from refunds.store.unit_of_work import UnitOfWork


def replay(*, refund_id: UUID, actor: User) -> Refund:
    """Look up first. If that fails or ends the doubt, nothing is sent and that is no error."""
    try_replay(refund_id=refund_id, actor=actor)
    return Refund.objects.get(pk=refund_id)


def try_replay(*, refund_id: UUID, actor: User) -> str:
    """Gives why nothing was sent, or nothing if the request went out."""
    rights.REPLAY.require(actor)
    provider_time.check(refund_id)
    commit_on(refund_id, _require_replayable)
    claimed = lookups.read_unclaimed(refund_id)

    def step(
        unit: UnitOfWork, refund: Refund, lookup: LookupResult | None
    ) -> OpenAttempt | Conflict | str:
        payment, sent_to = unit.payment_of(refund), last_sent_to(refund)
        action = next_action(
            refund, payment, lookup=lookup, now=unit.now, sent_to=sent_to, by_operator=True
        )
        if isinstance(action, Replay):
            attempt = sending.carry_out(unit, refund, action, actor=actor)
            assert attempt  # Only a first send can be put off.
            return attempt
        why = action.why if isinstance(action, LookUpLater) else ""
        reason = why or _why_lookup_stopped_it(refund, lookup)
        unit.audit(refund, "replay_not_sent", actor=actor, after={"reason": reason})
        return Conflict("unsafe_replay", why) if why else reason

    outcome: OpenAttempt | str = lookups.commit_after_lookup(refund_id, step)
    if isinstance(outcome, str):
        return outcome
    sending.call(claimed, outcome, commit_on)
    return ""


def _why_lookup_stopped_it(refund: Refund, lookup: LookupResult | None) -> str:
    if refund.state not in (State.UNKNOWN, State.PENDING):
        return "The outcome is known by now."
    if lookup and isinstance(lookup.result, FailedLookup):
        return "A replay needs a lookup first, and that failed."
    return "The lookup before it took too long to rely on."


def _require_replayable(unit: UnitOfWork, refund: Refund) -> None:
    attempts.expire(unit, refund)
    if why := why_not_replayable(unit.payment_of(refund), refund, now=unit.now):
        raise Conflict("unsafe_replay", why)
