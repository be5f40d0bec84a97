"""Whether the people who may approve today are enough for a refund's rules and limits."""

from collections.abc import Iterable

from refunds.domain import approval, decisions
from refunds.domain.payment import Payment
from refunds.domain.rights import Actor
from refunds.domain.rows import Refund


def why_stuck(payment: Payment, refund: Refund, approvers: Iterable[Actor]) -> str | None:
    """Why it cannot get its approvals until an admin changes the people or the config."""
    allowed = (each for each in approvers if not decisions.why_not_approver(payment, refund, each))
    left = {str(each).lower() for each in allowed} - set(refund.approved_by)
    for rule in approval.rules_of(payment, refund):
        if not rule.is_met_by([*refund.approved_by, *left]):
            return (
                f"Nobody can approve it: the rule “{rule.name}” names {' and '.join(rule.named)}, "
                "who must be an active approver and not its requester. Ask an admin."
            )
    lacking = approval.approvals_needed(payment, refund) - refund.approvals_given
    if lacking > len(left):
        return f"It lacks {lacking} approval(s), and only {len(left)} can be given. Ask an admin."
    return None
