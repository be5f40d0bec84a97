"""Finds the other refunds of a customer."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from uuid import UUID

from more_itertools import unique_everseen

from refunds.domain.customers import identifiers_in
from refunds.domain.limits import Limit, Others, customer_names
from refunds.domain.states import UNSENT
from refunds.models import Refund
from refunds.store import statements
from refunds.store.payment_aggregate import PaymentAggregate

# Rows that are read for a name at first. They settle a limit without all of a common name's rows.
FIRST_LOOK = 30

_COLUMNS = "id, created_at, currency, state, past_limits, 1, amount_minor"
# As in the index `refund_by_customer_words`. It only narrows the search: `_is_named_in` decides.
_WORDS = "regexp_split_to_array(lower({}), '[^a-z0-9_]+')"
_MAY_HOLD_NAME = f"""
    name ~* '@|cus_' AND customer ~ '@|cus_' AND lower(customer) <> lower(name)
    AND {_WORDS.format("customer")} @> array_remove({_WORDS.format("name")}, '')
"""
# The row comparison and OFFSET 0 keep the planner from reading a batch by date for each name.
_NAMED = f"""
    (
        SELECT NULL, {_COLUMNS} FROM refunds_refund
        WHERE customer <> '' AND lower(customer) = lower(name)
            AND (lower(customer), created_at) >= (lower(name), since)
        ORDER BY created_at LIMIT most
    ) UNION ALL (
        SELECT longer_text, {_COLUMNS} FROM (
            SELECT customer AS longer_text, * FROM refunds_refund WHERE {_MAY_HOLD_NAME}
            UNION ALL SELECT NULL, * FROM refunds_refund
            WHERE customer_email <> '' AND customer_email = address
            UNION ALL SELECT NULL, * FROM refunds_refund WHERE payment_id = ANY(ARRAY(
                SELECT id FROM refunds_payment
                WHERE customer <> '' AND lower(customer) = lower(name)
                    OR customer_email <> '' AND lower(customer_email) = lower(name)
            )) OFFSET 0
        ) named WHERE created_at BETWEEN since AND until LIMIT most
    )
"""
_STORED = f"""
    SELECT wanted.name, found.* FROM (
        SELECT *, %s::timestamptz AS since, %s::timestamptz AS until, %s::bigint AS most
        FROM unnest(%s::text[], %s::text[]) names(name, address)
    ) wanted, LATERAL ({_NAMED}) found
"""


def _is_named_in(text: str, name: str) -> bool:
    return name.lower() in map(str.lower, identifiers_in(text))


class Customers:
    """For one commit."""

    def __init__(self, spans: Sequence[timedelta]) -> None:
        self._spans = spans
        self._payers: dict[PaymentAggregate, object] = {}  # Of each payment in memory.
        self._names: dict[UUID, set[str]] = {}  # Of each refund in memory.
        self._in_memory: dict[str, list[Refund]] = defaultdict(list)  # By name, in lower case.
        self._moments: set[datetime] = set()  # Whose periods `_stored` covers.
        self._stored: dict[str, list[Others]] = {}
        self._cut_short_at: dict[str, int] = {}

    def is_passed(self, limit: Limit, payment: PaymentAggregate, refund: Refund) -> bool:
        names = self._names.get(refund.id) or customer_names(payment, refund)
        if refund.created_at not in self._moments:
            due = [r for each in self._payers for r in each.refunds if r.state in UNSENT]
            self._moments, self._stored = {each.created_at for each in (refund, *due)}, {}
            self._read(names.union(*(self._names[each.id] for each in due)), most=FIRST_LOOK)
        self._read([name for name in names if name not in self._stored], most=FIRST_LOOK)
        while not limit.is_passed_with(self._others(payment, names), refund):
            if not (unfinished := [name for name in names if name in self._cut_short_at]):
                return False
            self._read(unfinished, most=10 * max(self._cut_short_at[name] for name in unfinished))
        return True

    def _others(self, payment: PaymentAggregate, names: set[str]) -> Iterator[Others]:
        def each_time_named() -> Iterator[Others]:
            for name in names:
                yield from self._stored[name]
            yield from map(Others.of, payment.refunds)
            for name in names:
                yield from map(Others.of, self._in_memory[name.lower()])

        return unique_everseen(each_time_named(), key=attrgetter("id"))

    def follow(self, in_memory: Sequence[PaymentAggregate]) -> None:
        """As it goes, a commit of the worker's learns who paid, and merges payments."""
        payers: dict[PaymentAggregate, object] = {
            each: (each.record.customer, each.record.customer_email, len(each.refunds))
            for each in in_memory
        }
        for payment, now in payers.items():
            for refund in payment.refunds if now != self._payers.get(payment) else ():
                for name in self._names.get(refund.id, ()):
                    self._in_memory[name.lower()].remove(refund)
                self._names[refund.id] = customer_names(payment, refund)
                for name in self._names[refund.id]:
                    self._in_memory[name.lower()].append(refund)
        self._payers = payers

    def _read(self, names: Collection[str], *, most: int) -> None:
        if not names:
            return
        span = max(self._spans)
        window = min(self._moments) - span, max(self._moments) + span
        values = [*window, most, list(names), [name.lower() for name in names]]
        found: dict[str, list[tuple[str | None, Others]]] = {name: [] for name in names}
        for name, text, *row in statements.fetch(_STORED, values, prepare=True):
            found[name].append((text, Others(*row)))
        for name, rows in found.items():
            self._stored[name] = [
                row
                for text, row in rows
                if row.id not in self._names and (text is None or _is_named_in(text, name))
            ]
            self._cut_short_at.pop(name, None)
            if len(rows) >= most:
                self._cut_short_at[name] = most
