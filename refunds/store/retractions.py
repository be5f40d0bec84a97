"""Puts a refund back in doubt, once the finding or report that gave it its state is taken back."""

from collections.abc import Mapping

from refunds.audit import DESK
from refunds.domain.sending import window_end_once_retracted
from refunds.domain.states import Trigger
from refunds.models import Refund
from refunds.store import moves
from refunds.store.unit_of_work import UnitOfWork


def make_unknown(
    unit: UnitOfWork,
    refund: Refund,
    *,
    actor: object = DESK,
    detail: Mapping[str, str] | None = None,
) -> None:
    refund.replay_until = window_end_once_retracted(refund, now=unit.now)
    # The event still names the provider refund, so that the month close can net it off.
    moves.move(unit, refund, Trigger.RETRACTED, actor=actor, detail=detail)
    refund.provider_refund_id, refund.has_succeeded = "", False
