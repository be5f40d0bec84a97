"""How many people must approve a refund, and the daily total of those that none approved."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from refunds.domain import limits
from refunds.domain.approval_rules import Rule, fitting
from refunds.domain.balance import tries_at
from refunds.domain.money import Money
from refunds.domain.payment import Payment
from refunds.domain.rows import Refund, Tier
from refunds.domain.states import REPLACEABLE, State


def tier_for(tiers: Sequence[Tier], total: Money) -> Tier:
    """The first tier that fits; where none does, the strictest, and at least one approver."""
    own = [tier for tier in tiers if tier.currency == total.currency]
    for tier in own:
        if tier.up_to is None or total.minor <= Money.parse(tier.up_to, tier.currency).minor:
            return tier
    strictest = max((tier.approvers for tier in own or tiers), default=1)
    return Tier(currency=total.currency, approvers=max(strictest, 1))


def tier_of(payment: Payment, refund: Refund) -> Tier:
    """By the payment's refunds together, so that splitting a refund dodges no approver."""
    ours = sum(other.amount_minor for other in siblings(payment, refund) if is_ahead(other, refund))
    outside = sum(r.amount_minor for r in payment.provider_refunds if r.is_live and not r.refund_id)
    reserved = sum(r.amount_minor for r in payment.provider_refunds if payment.awaits_repair(r))
    total = refund.amount_minor + ours + outside + reserved
    return tier_for(payment.tiers, Money(total, refund.currency))


def approvals_for_batch(tiers: Sequence[Tier], totals: list[Money], *, replaces_any: bool) -> int:
    """The most that any currency's total asks for, so that a batch is decided as one."""
    needed = max((tier_for(tiers, total).approvers for total in totals), default=0)
    # The same file, uploaded again by mistake, must not undo a cancellation by itself.
    return max(needed, 1) if replaces_any else needed


def rules_of(payment: Payment, refund: Refund) -> list[Rule]:
    if not payment.rules:
        return []
    ahead = [other for other in siblings(payment, refund) if is_ahead(other, refund)]
    return fitting(payment.rules, refund, ahead=ahead, earlier=_earlier_tries(payment, refund))


def sentences(payment: Payment, refund: Refund) -> list[str]:
    """One for each rule that it fits, and each limit that it is past."""
    rules = (rule.sentence for rule in rules_of(payment, refund))
    return [*rules, *limits.sentences(refund.past_limits)]


def _earlier_tries(payment: Payment, refund: Refund) -> list[Refund]:
    return list(takewhile(lambda each: each.id != refund.id, tries_at(payment, refund)))


def approvals_needed(payment: Payment, refund: Refund) -> int:
    rules, least = rules_of(payment, refund), least_approvals(payment, refund)
    needed = max([tier_of(payment, refund).approvers, *(rule.approvers for rule in rules)])
    if refund.past_limits:
        needed += 1
        # Where an earlier try was past a limit too, `least` has its extra approver already.
        if not any(each.past_limits for each in _earlier_tries(payment, refund)):
            least += 1
    needed = max(needed, least)
    if not all(rule.is_met_by(refund.approved_by) for rule in rules):
        needed = max(needed, valid_approvals(refund) + 1)
    # Automatic approval sets the count to 0 itself. Until it does, a person must approve.
    if refund.state == State.AWAITING_APPROVAL or refund.void_approvals:
        return max(needed, 1) + refund.void_approvals
    return needed


def valid_approvals(refund: Refund) -> int:
    return refund.approvals_given - refund.void_approvals


def least_approvals(payment: Payment, refund: Refund) -> int:
    """Earlier tries are read too, since release 0.1.0 did not copy their count to a replacement."""
    earlier = [r for r in payment.generations_of(refund) if r.generation < refund.generation]
    return max(refund.least_approvals, approvals_to_replace(earlier))


def approvals_to_replace(earlier: Iterable[Refund]) -> int:
    """A replacement never needs fewer approvers than any try before it, or than their batch."""
    counts = (
        max(r.least_approvals, r.approvals_needed - r.void_approvals, valid_approvals(r))
        for r in earlier
    )
    return max(counts, default=0)


def daily_total_change(refund: Refund, *, state_before: str) -> int:
    """An automatically approved refund that comes to nothing gives its share of the day back.

    If the provider turns out to have made it after all, it takes the share again.
    """
    has_ended = refund.state in REPLACEABLE
    if refund.approvals_needed or has_ended == (state_before in REPLACEABLE):
        return 0
    return -refund.amount_minor if has_ended else refund.amount_minor


def siblings(payment: Payment, refund: Refund) -> Iterator[Refund]:
    """The payment's refunds under other references that are paid, or may yet be."""
    return (
        other
        for other in payment.refunds
        if other.folded_reference != refund.folded_reference and other.state not in REPLACEABLE
    )


def is_ahead(other: Refund, refund: Refund) -> bool:
    """Requested or approved first. Only those count: a later one is flagged to its own approver."""
    if (other.created_at, other.id) < (refund.created_at, refund.id):
        return True
    if other.approved_at is None:
        return False
    return refund.approved_at is None or other.approved_at < refund.approved_at
