"""What pages and the API show of a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery, Sum
from more_itertools import chunked

from refunds.domain import rights
from refunds.domain.money import Money
from refunds.domain.states import REPLACEABLE, State
from refunds.models import Batch, BatchDecision, Decision, Refund, User
from refunds.queries import batch_outcomes
from refunds.queries.approvals import by_or_for, is_own, unapproved_by
from refunds.queries.batch_outcomes import Outcome
from refunds.queries.rows import get_or_refuse
from refunds.spreadsheets.writing import Cell

MAX_EXCEPTIONS_SHOWN = 500  # Refunds with exceptions, on one page or in one answer.
# In `seen`, it accepts the rejection of each row's own earlier tries, however many rows there are.
EARLIER_REJECTIONS = "earlier_rejections"
_COPIED = ("reason", "order", "customer", "state", "hold", "failure", "provider_refund_id")
_FIGURES = (Outcome.PAID, Outcome.KNOWINGLY_UNPAID, Outcome.STILL_OWED)
RESULT_COLUMNS = (
    *("reference", "account", "payment", "amount", "currency"),
    *_COPIED,
    *("exceptions", "replacement_state", "outcome"),
    *(str(each) for each in _FIGURES),
    "outcome_currency",
)


def get(batch_id: UUID) -> Batch:
    return get_or_refuse(Batch.objects.select_related("requested_by"), pk=batch_id)


def states_of(batches: Sequence[Batch]) -> dict[UUID, dict[str, int]]:
    """How many refunds of each batch are in each state."""
    states: dict[UUID, dict[str, int]] = {batch.pk: {} for batch in batches}
    counted = Refund.objects.filter(batch__in=batches).values_list("batch", "state")
    for batch_id, state, count in counted.annotate(count=Count("*")):
        states[batch_id][state] = count
    return states


def approvable_by(person: User) -> QuerySet[Refund]:
    """For a batch's refunds. It only ever shrinks, so an approval covers no more than was shown."""
    others = unapproved_by(person).exclude(by_or_for(person))
    return others.filter(Q(generation=1) | ~is_own(person))


@dataclass(frozen=True, slots=True)
class BatchException:
    refund: Refund
    token: str
    sentence: str

    @property
    def id(self) -> str:
        return f"{self.refund.pk}/{self.token}"

    @property
    def kind(self) -> str:
        return self.token.partition(":")[0]


@dataclass
class Awaiting:
    """Refunds of one batch that await approval. Each figure is read when it is first asked for."""

    batch: Batch
    refunds: QuerySet[Refund]

    @cached_property
    def _by_currency(self) -> list[tuple[str, int, int]]:
        grouped = self.refunds.values_list("currency").order_by("currency")
        return list(grouped.annotate(count=Count("*"), total=Sum("amount_minor")))

    @property
    def count(self) -> int:
        return sum(count for _, count, _ in self._by_currency)

    @property
    def totals(self) -> list[Money]:
        return [Money(int(total), currency) for currency, _, total in self._by_currency]

    @cached_property
    def unread(self) -> int:
        """The worker has yet to read their payments, so they may have exceptions to come."""
        return self.refunds.exclude(next_action_at=None).count()

    @cached_property
    def unchecked(self) -> int:
        """Their provider shows no payment to compare them with, so no exception can be found."""
        unseen = self.refunds.filter(payment__read_at=None, payment__is_missing=False)
        return unseen.filter(next_action_at=None).count()

    @cached_property
    def uncompared(self) -> int:
        """Their payment was read, but shows nothing to hold against the customer that they name."""
        return self.refunds.filter(is_uncompared=True).count()

    @cached_property
    def exceptional(self) -> int:
        return self.refunds.exclude(concerns={}).count()

    @property
    def exceptional_not_shown(self) -> int:
        return max(0, self.exceptional - MAX_EXCEPTIONS_SHOWN)

    @cached_property
    def earlier_rejections(self) -> list[dict[str, object]]:
        """Who rejected the refunds that these replace, and why. No more can come."""
        replacing = self.refunds.filter(generation__gt=1).values("folded_reference")
        rejected = Refund.objects.filter(folded_reference__in=replacing).exclude(rejected_by="")
        grouped = rejected.values("rejected_by", "rejection_note").annotate(count=Count("*"))
        return [dict(each) for each in grouped.order_by("rejected_by", "rejection_note")]

    @cached_property
    def exceptions(self) -> list[BatchException]:
        ids = sorted(self.refunds.exclude(concerns={}).values_list("pk", flat=True))
        shown = Refund.objects.filter(pk__in=ids[:MAX_EXCEPTIONS_SHOWN]).select_related("payment")
        return [
            BatchException(refund, token, sentence)
            for refund in shown.order_by("pk")
            for token, sentence in refund.concerns.items()
        ]


def awaiting(batch: Batch) -> Awaiting:
    return Awaiting(batch, batch.refunds.filter(state=State.AWAITING_APPROVAL))


def awaiting_approver(person: User, **which: object) -> list[Awaiting]:
    """The batches that this person can approve now, oldest first."""
    if not rights.APPROVE.allows(person):
        return []
    refunds = approvable_by(person)
    in_force = BatchDecision.objects.filter(stopped_because="")
    undecided = (
        Batch.objects.filter(**which)
        .exclude(requested_by=person)
        .exclude(pk__in=in_force.filter(actor=person).values("batch"))
        .exclude(pk__in=in_force.exclude(verdict=Decision.APPROVED).values("batch"))
        .filter(Exists(refunds.filter(batch=OuterRef("pk"))))
    )
    found = undecided.select_related("requested_by").order_by("pk")
    return [Awaiting(batch, refunds.filter(batch=batch)) for batch in found]


def results(batch: Batch) -> Iterator[list[Cell]]:
    """With what became of each reference, so that nobody pays a "failed" row that was made good."""
    later = Refund.objects.filter(
        folded_reference=OuterRef("folded_reference"), generation__gt=OuterRef("generation")
    )
    newest_state = Subquery(later.order_by("-generation").values("state")[:1])
    refunds = batch.refunds.annotate(replacement_state=newest_state)
    columns = ("pk", "reference", "account", "payment_reference", "amount_minor", "currency")
    found = refunds.values_list(*columns, *_COPIED, "concerns", "replacement_state", named=True)
    for refund, row in _with_outcomes(found.order_by("pk")):
        is_awaiting = refund.state == State.AWAITING_APPROVAL
        yield [
            *(refund.reference, refund.account, refund.payment_reference),
            *(Money(refund.amount_minor, refund.currency).major, refund.currency),
            *(getattr(refund, column) for column in _COPIED),
            " ".join(refund.concerns.values()) if is_awaiting else "",
            refund.replacement_state if refund.state in REPLACEABLE else "",
            row.outcome,
            *(row.money[each].major for each in _FIGURES),
            row.money[Outcome.PAID].currency,
        ]


def _with_outcomes(refunds: QuerySet[Any, Any]) -> Iterator[tuple[Any, batch_outcomes.RowOutcome]]:
    for chunk in chunked(refunds.iterator(), 2000):
        outcomes = batch_outcomes.of_rows([refund.pk for refund in chunk])
        yield from ((refund, outcomes[refund.pk]) for refund in chunk)
