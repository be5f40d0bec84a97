"""Adds up requesters' stored refunds, so that a large batch is not read again for each commit.

Time is cut wherever a refund's period begins or ends, and around its own moment. Refunds between
two cuts that have the same currency, state and past limits then count alike, and are read as one.
A batch's subtotals are kept, and a stretch is read again once one of its refunds has a new event.
"""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from uuid import UUID
from weakref import WeakKeyDictionary

from django.db import connection

from refunds.domain.limits import Others
from refunds.domain.states import UNSENT
from refunds.models import Refund
from refunds.store import statements

KEPT_FOR_SECONDS = 60  # It bounds their memory, and the events to catch up on.
_TICK = timedelta(microseconds=1)

# `domain.limits.requester_of`, for stored rows. A test holds the two together.
_PARTY = "coalesce(on_behalf_of_id::text, nullif(on_behalf_of_email, ''), requested_by_id::text)"
_IS_LATER_TRY = "(generation > 1 OR rest_of <> '')"
_REQUESTER = f"""CASE WHEN {_IS_LATER_TRY} THEN (
    SELECT {_PARTY} FROM refunds_refund WHERE generation = 1
    AND folded_reference = coalesce(nullif(refund.rest_of, ''), refund.folded_reference)
) ELSE {_PARTY} END"""
_BY_EACH_INDEX = " UNION ALL ".join(
    f"SELECT * FROM refunds_refund WHERE created_at >= since AND created_at < until AND {condition}"
    for condition in (
        _IS_LATER_TRY,
        f"NOT {_IS_LATER_TRY} AND user_id IS NOT NULL AND on_behalf_of_id = user_id",
        f"NOT {_IS_LATER_TRY} AND user_id IS NOT NULL AND requested_by_id = user_id "
        "AND on_behalf_of_id IS DISTINCT FROM user_id",
        f"NOT {_IS_LATER_TRY} AND user_id IS NULL AND on_behalf_of_email = requester "
        "AND on_behalf_of_email <> ''",
    )
)
_SUBTOTALS = f"""
    SELECT requester, width_bucket(created_at, %s::timestamptz[]) - 1,
        CASE WHEN created_at IN (SELECT unnest(%s::timestamptz[])) THEN id ELSE '{UUID(int=0)}' END,
        min(created_at), currency, state, past_limits, count(*), sum(amount_minor)
    FROM unnest(%s::text[], %s::bigint[], %s::timestamptz[], %s::timestamptz[])
        wanted(requester, user_id, since, until), LATERAL ({_BY_EACH_INDEX} OFFSET 0) refund
    WHERE {_REQUESTER} = requester AND id NOT IN (SELECT unnest(%s::uuid[]))
    GROUP BY 1, 2, 3, currency, state, past_limits
"""
_MOMENTS = """
    SELECT DISTINCT created_at, batch_id FROM refunds_refund
    WHERE batch_id = %s OR batch_id IS NOT NULL AND state = ANY(%s)
"""
# The first transaction id that has not ended, and lower ones that are open, such as our own.
_TRANSACTIONS = """
    SELECT pg_snapshot_xmax(now)::text::bigint,
        (ARRAY(SELECT pg_snapshot_xip(now)) || pg_current_xact_id())::text::bigint[]
    FROM pg_current_snapshot() now
"""
_CHANGED = f"""
    SELECT DISTINCT {_REQUESTER}, created_at FROM refunds_refund refund WHERE id = ANY(ARRAY(
        SELECT refund_id FROM refunds_event WHERE transaction_id >= %s AND transaction_id < %s
        UNION ALL SELECT refund_id FROM refunds_event WHERE transaction_id = ANY(%s::bigint[])
    ))
"""


class _Subtotals:
    def __init__(
        self, moments: Collection[datetime], spans: Sequence[timedelta], also: Iterable[datetime]
    ) -> None:
        steps = [timedelta(0), _TICK, *spans, *(_TICK - span for span in spans)]
        cuts = {moment + step for moment in moments for step in steps}
        first, last = min(cuts), max(cuts)
        self.cuts = sorted(cuts.union(moment for moment in also if first < moment < last))
        self.made_at = time.monotonic()
        self._found: dict[str, dict[int, list[Others]]] = {}  # By requester, then by stretch.
        self._stale: dict[str, set[int]] = defaultdict(set)
        self._next_transaction = 0
        self._open_transactions: set[int] = set()

    def catch_up(self) -> None:
        """By transaction, since neither events' ids nor their times are in the order of commits."""
        [(upcoming, still_open)] = statements.fetch(_TRANSACTIONS, [], prepare=True)
        if self._found:
            ended = list(self._open_transactions.difference(still_open))
            values = [self._next_transaction, upcoming, ended]
            self._mark_stale(statements.fetch(_CHANGED, values, prepare=False))
        self._next_transaction, self._open_transactions = upcoming, set(still_open)

    def read(
        self, due: Mapping[Refund, str], without: Mapping[Refund, str]
    ) -> dict[str, list[Others]]:
        held = {(whose, each.created_at) for each, whose in {**without, **due}.items()}
        self._mark_stale(held)
        requesters, cuts = set(due.values()), self.cuts
        wanted = [(whose, cuts[0], cuts[-1]) for whose in requesters if whose not in self._found]
        wanted += [(each, cuts[n], cuts[n + 1]) for each in requesters for n in self._stale[each]]
        whose, since, until = map(list, zip(*wanted, strict=True))
        user_ids = [int(each) if each.isdecimal() else None for each in whose]
        moments = list({each.created_at for each in due})
        values = [cuts, moments, whose, user_ids, since, until, [each.id for each in without]]
        rows = statements.fetch(_SUBTOTALS, values, prepare=False)
        for each in requesters:
            self._found.setdefault(each, defaultdict(list))
            for stretch in self._stale.pop(each):
                self._found[each].pop(stretch, None)
        for each, stretch, *columns, total in rows:
            self._found[each][stretch].append(Others._make([*columns, int(total)]))
        self._mark_stale(held)  # Those stretches lack the rows that are in memory.
        return {e: [row for rows in self._found[e].values() for row in rows] for e in requesters}

    def _mark_stale(self, refunds: Iterable[tuple[str, datetime]]) -> None:
        for requester, moment in refunds:
            if requester in self._found and self.cuts[0] <= moment < self.cuts[-1]:
                self._stale[requester].add(bisect_right(self.cuts, moment) - 1)


# By connection, so that no two threads share them, and none outlasts a restore or a failover.
_kept: WeakKeyDictionary[object, dict[object, _Subtotals]] = WeakKeyDictionary()


def read(
    due: Mapping[Refund, str], *, without: Mapping[Refund, str], spans: Sequence[timedelta]
) -> dict[str, list[Others]]:
    """For refunds of one batch or of none, each with its requester.

    What was requested at the same moment as one of them comes singly, since ids then decide.
    """
    batch_id = next(iter(due)).batch_id
    # Inside a longer transaction, what is read may yet be rolled back.
    if batch_id is None or connection.savepoint_ids:
        return _Subtotals({each.created_at for each in due}, spans, ()).read(due, without)
    oldest, key = time.monotonic() - KEPT_FOR_SECONDS, (batch_id, *spans)
    kept = {k: v for k, v in _kept.get(connection.connection, {}).items() if v.made_at > oldest}
    _kept[connection.connection] = kept
    if key not in kept:
        # Other batches that are on their way are cut up too, so that little is read again.
        moments = statements.fetch(_MOMENTS, [batch_id, [*map(str, UNSENT)]], prepare=False)
        own = [moment for moment, batch in moments if batch == batch_id]
        kept[key] = _Subtotals(own, spans, also=(moment for moment, _ in moments))
    kept[key].catch_up()
    return kept[key].read(due, without)
