"""What pages and alerts say of rules and limits. With none configured, nothing is read."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from refunds import configuration
from refunds.domain import approvers, decisions
from refunds.domain.states import UNSENT
from refunds.models import Refund
from refunds.queries import approvals
from refunds.store.payment_aggregate import payment_of


def why_stuck(refund: Refund) -> str | None:
    if not (refund.approval_rules and refund.state in UNSENT and decisions.lacks_approvals(refund)):
        return None
    return approvers.why_stuck(payment_of(refund), refund, approvals.approvers())


@dataclass(frozen=True, slots=True)
class Summary:
    counts: list[tuple[str, int]]  # Each sentence, and how many refunds it is about.
    stuck: list[str]  # Of one refund for each set of rules.


def summary_of(refunds: QuerySet[Refund]) -> Summary:
    settings, counts, stuck = configuration.current().approval, Counter[str](), []
    if settings.rules or settings.limits:
        grouped = refunds.exclude(approval_rules=[]).order_by().values_list("approval_rules")
        for sentences, count in grouped.annotate(count=Count("*")):
            counts.update(dict.fromkeys(sentences, count))
            first = refunds.filter(approval_rules=sentences).first()
            if first and (why := why_stuck(first)):
                stuck.append(f"{first.reference}: {why}")
    return Summary(sorted(counts.items()), stuck)
