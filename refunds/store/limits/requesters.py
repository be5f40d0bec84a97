"""Finds the other refunds of a requester."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain
from uuid import UUID

from refunds.domain.limits import Limit, Others, requester_of
from refunds.domain.states import State
from refunds.models import Refund
from refunds.store.limits import subtotals
from refunds.store.payment_aggregate import PaymentAggregate


@dataclass
class _Theirs:
    """One requester's refunds, as those that they requested at one moment see them."""

    apart: list[Others]  # Stored, and of other moments: they count alike for all of those.
    stored: list[Others]  # Of the same moment.
    in_memory: list[Refund]
    _used: dict[Limit, tuple[int, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        rest: list[Others | Refund] = [*self.stored, *self.in_memory]
        self._rest = len(rest), sum(each.amount_minor for each in rest)

    def is_passed(self, limit: Limit, refund: Refund) -> bool:
        if limit not in self._used:
            counted = [each for each in self.apart if limit.counts_against(each, refund)]
            self._used[limit] = sum(e.number for e in counted), sum(e.amount_minor for e in counted)
        (count, minor), (rest, rest_minor) = self._used[limit], self._rest
        if not limit.is_passed(refund, others=count + rest, others_minor=minor + rest_minor):
            return False  # Even if all the rest count.
        others = chain(self.stored, map(Others.of, self.in_memory))
        return limit.is_passed_with(others, refund, count=count, minor=minor)


class Requesters:
    """For one commit."""

    def __init__(self, in_memory: Sequence[PaymentAggregate], spans: Sequence[timedelta]) -> None:
        self._payments, self._spans = in_memory, spans
        self._stored: dict[UUID, list[Others]] = {}  # The requester's, by each refund's id.
        self._in_memory: dict[str, list[Refund]] = defaultdict(list)
        self._theirs: dict[tuple[str, datetime], _Theirs] = {}

    def is_passed(self, limit: Limit, payment: PaymentAggregate, refund: Refund) -> bool:
        requester, moment = requester_of(payment, refund), refund.created_at
        if refund.id not in self._stored:
            self._read(requester, refund)
        if (requester, moment) not in self._theirs:
            stored = self._stored[refund.id]
            self._theirs[requester, moment] = _Theirs(
                apart=[each for each in stored if each.created_at != moment],
                stored=[each for each in stored if each.created_at == moment],
                in_memory=self._in_memory[requester],
            )
        return self._theirs[requester, moment].is_passed(limit, refund)

    def _read(self, requester: str, refund: Refund) -> None:
        """For this refund, and for those of its batch that the commit may come to."""
        held = {r: requester_of(each, r) for each in self._payments for r in each.refunds}
        self._in_memory.clear()
        for each, whose in held.items():
            self._in_memory[whose].append(each)
        due = {refund: requester} | {
            each: whose
            for each, whose in held.items()
            if each.batch_id == refund.batch_id and each.state == State.AWAITING_APPROVAL
        }
        found = subtotals.read(due, without=held, spans=self._spans)
        self._stored |= {each.id: found[whose] for each, whose in due.items()}
