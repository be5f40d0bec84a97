"""What became of a batch's rows. Each follows its reference's balance, past any replacement."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db import connection

from refunds.domain.cases import STILL_OWED
from refunds.domain.money import Money
from refunds.domain.states import spoken


class Outcome(StrEnum):
    PAID = "paid"  # By the provider, or another way.
    KNOWINGLY_UNPAID = "knowingly_unpaid"  # Waived, rejected or cancelled.
    STILL_OWED = "still_owed"
    TO_CORRECT = "to_correct"  # Its payment could never take it, so nothing is owed yet.
    AWAITING_APPROVAL = "awaiting_approval"


# A row has one outcome, but its money can be split: part paid, part waived and part still owed.
_ROWS = """
    SELECT id, batch_id, currency, outcome, paid,
        waived + CASE WHEN outcome = 'knowingly_unpaid' AND waived = 0 THEN asked ELSE 0 END
            AS knowingly_unpaid,
        still_owed,
        CASE outcome WHEN 'to_correct' THEN asked ELSE 0 END AS to_correct,
        CASE outcome WHEN 'awaiting_approval' THEN asked ELSE 0 END AS awaiting_approval
    FROM (
        SELECT r.id, r.batch_id, b.currency, newest.amount_minor AS asked,
            b.paid_minor + b.paid_another_way_minor - b.recovered_minor AS paid,
            b.waived_minor AS waived, greatest(b.outstanding_minor, 0) AS still_owed,
            CASE WHEN b.outstanding_minor > 0 THEN 'still_owed'
                WHEN b.paid_minor + b.paid_another_way_minor > 0 THEN 'paid'
                WHEN newest.state = 'awaiting_approval' THEN 'awaiting_approval'
                WHEN r.folded_reference IN (
                    SELECT folded_reference FROM refunds_case c
                    JOIN refunds_refund failed ON failed.id = c.refund_id
                    WHERE c.closed_at IS NULL AND c.kind = ANY(%(kinds)s)
                ) THEN 'to_correct'
                ELSE 'knowingly_unpaid' END AS outcome
        FROM refunds_refund r JOIN refunds_balance b USING (folded_reference)
        JOIN refunds_refund newest ON newest.id = b.refund_id
        WHERE r.{column} = ANY(%(ids)s)
    ) AS each_row
"""


@dataclass
class Share:
    """The rows that have one outcome, and all the money that has it."""

    outcome: Outcome
    count: int = 0
    minor: Counter[str] = field(default_factory=Counter)  # By currency.

    @property
    def label(self) -> str:
        return spoken(self.outcome).capitalize()

    @property
    def totals(self) -> list[Money]:
        return [Money(minor, code) for code, minor in sorted(self.minor.items()) if minor]


@dataclass(frozen=True, slots=True)
class RowOutcome:
    outcome: str
    money: dict[Outcome, Money]


def of_batches(ids: Collection[UUID]) -> dict[UUID, dict[str, Share]]:
    shares = {pk: {each.value: Share(each) for each in Outcome} for pk in ids}
    sums = ", ".join(f"sum({each})" for each in Outcome)
    rows = _ROWS.format(column="batch_id")
    sql = (
        f"SELECT batch_id, currency, outcome, count(*), {sums} FROM ({rows}) AS r GROUP BY 1, 2, 3"
    )
    for pk, currency, outcome, count, *figures in _fetch(sql, ids):
        shares[pk][outcome].count += count
        for each, minor in zip(Outcome, figures, strict=True):
            shares[pk][each].minor[currency] += int(minor)
    return shares


def of_rows(refund_ids: Collection[UUID]) -> dict[UUID, RowOutcome]:
    return {
        pk: RowOutcome(
            outcome,
            {each: Money(minor, currency) for each, minor in zip(Outcome, figures, strict=True)},
        )
        for pk, _, currency, outcome, *figures in _fetch(_ROWS.format(column="id"), refund_ids)
    }


def _fetch(sql: str, ids: Collection[UUID]) -> list[Any]:
    if not ids:
        return []
    with connection.cursor() as cursor:
        cursor.execute(sql, {"ids": list(ids), "kinds": [str(kind) for kind in STILL_OWED]})
        return list(cursor.fetchall())
