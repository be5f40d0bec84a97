"""An operator's replay: the stored request is sent again under its key."""

from uuid import UUID

from refunds.domain import rights
from refunds.domain.errors import Conflict
from refunds.domain.sending import LookUpLater, Replay, next_action, why_not_replayable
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
    rights.REPLAY.require(actor)
    provider_time.check(refund_id)
    commit_on(refund_id, _require_replayable)
    claimed = lookups.read_unclaimed(refund_id)

    def step(
        unit: UnitOfWork, refund: Refund, lookup: LookupResult | None
    ) -> OpenAttempt | Conflict | None:
        payment, sent_to = unit.payment_of(refund), last_sent_to(refund)
        action = next_action(
            refund, payment, lookup=lookup, now=unit.now, sent_to=sent_to, by_operator=True
        )
        if isinstance(action, Replay):
            return sending.carry_out(unit, refund, action, actor=actor)
        why = action.why if isinstance(action, LookUpLater) else ""
        return Conflict("unsafe_replay", why) if why else None

    if attempt := lookups.commit_after_lookup(refund_id, step):
        sending.call(claimed, attempt, commit_on)
    return Refund.objects.get(pk=refund_id)


def _require_replayable(unit: UnitOfWork, refund: Refund) -> None:
    attempts.expire(unit, refund)
    if why := why_not_replayable(unit.payment_of(refund), refund, now=unit.now):
        raise Conflict("unsafe_replay", why)
