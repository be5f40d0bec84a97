"""Promises 1 to 7, judged by the provider's own books. It shares no code with `verify`."""

from collections import Counter, defaultdict, namedtuple

from django.db import connection

ENDED = ("succeeded", "failed", "rejected", "cancelled")
LIVE = ("sending", "unknown", "pending", "succeeded")
NEVER_SENT = ("awaiting_approval", "approved", "rejected", "cancelled")

_COLUMNS = {
    "id": "id",
    "key": "key",
    "reference": "reference",
    "payment": "payment_reference",
    "amount": "amount_minor",
    "state": "state",
    "hold": "hold",
    "due": "next_action_at",
    "attempts": "attempts_made",
    "overlaps": """EXISTS(SELECT FROM refunds_attempt a JOIN refunds_attempt later USING (refund_id)
        WHERE refund_id = r.id AND later.number > a.number AND later.started_at < a.deadline
        AND NOT EXISTS(SELECT FROM refunds_observation WHERE refund_id = r.id
            AND attempt_id = a.id AND recorded_at <= later.started_at))""",
    "approvers": """ARRAY(SELECT coalesce(approver_id, 0) FROM refunds_approval
        WHERE refund_id = r.id AND decision = 'approved')""",
    "requester": "requested_by_id",
    "cases": "ARRAY(SELECT kind FROM refunds_case WHERE refund_id = r.id AND closed_at IS NULL)",
    "closed_by_hand": """ARRAY(SELECT kind FROM refunds_case
        WHERE refund_id = r.id AND closed_at IS NOT NULL AND closed_by_id IS NOT NULL)""",
    "batch": "batch_id",
    "is_adjusted": """EXISTS(SELECT FROM refunds_adjustment
        WHERE refund_id = r.id AND confirmed_at IS NOT NULL)""",
    "closings": """ARRAY(SELECT ARRAY[id::text, closed_by_id::text, resolution, closing_note,
        seconded_by_id::text] FROM refunds_case
        WHERE refund_id = r.id AND closed_by_id IS NOT NULL ORDER BY id)""",
    "dismissed_findings": """ARRAY(SELECT id FROM refunds_finding
        WHERE refund_id = r.id AND dismissed_at IS NOT NULL)""",
    "journal": """ARRAY(SELECT CASE kind WHEN 'refund' THEN amount_minor ELSE -amount_minor END
        FROM refunds_journalentry WHERE refund_id = r.id AND kind IN ('refund', 'reversal')
        ORDER BY id)""",
    "events": "ARRAY(SELECT state FROM refunds_event WHERE refund_id = r.id ORDER BY id)",
    "audited": """ARRAY(SELECT after->>'state' FROM refunds_auditentry
        WHERE subject = r.id::text AND after->>'state' IS NOT NULL ORDER BY number)""",
}
Row = namedtuple("Row", _COLUMNS)
_ROWS = f"SELECT {', '.join(_COLUMNS.values())} FROM refunds_refund r ORDER BY id"


def read_rows():
    rows = connection.connection.execute(_ROWS, prepare=True)
    return [Row(*row) for row in rows]


class Judge:
    """`is_honest`: the provider keeps its keys, makes what is asked, and shows it in good time."""

    def __init__(self, world):
        self.world = world
        self._before = {}

    def after_step(self, rows):
        books = self.world.provider.all_refunds()
        provider_refunds_for, families = _by_marker(books), defaultdict(list)
        for row in rows:
            families[row.reference].append(row)
        assert set(provider_refunds_for) <= {row.key for row in rows}, (
            "Approved first: no stored intent"
        )
        for row in rows:
            self._approved_first(row, provider_refunds_for[row.key])
            self._evidence_only(row, provider_refunds_for[row.key])
            self._not_stuck_unseen(row, families[row.reference])
            self._booked_once(row)
            assert not row.overlaps, f"At most once: two attempts may be in flight for {row}"
            assert row.events == row.audited, f"On the record: {row}"
            assert row.events[-1] == row.state, f"On the record: {row}"
            if self._began_an_attempt(row) and row.state == "sending":
                self._within_the_payment(row, rows, books)
        if self.world.is_honest:
            assert not _made_twice(books), f"At most once: {_made_twice(books)}"
        self._before = {row.id: row for row in rows}

    def at_rest(self, rows):
        """Faults have stopped, and the desk has heard all that the provider has to say."""
        books = self.world.provider.all_refunds()
        provider_refunds_for = _by_marker(books)
        for row in rows:
            waits = row.state == "awaiting_approval" or row.cases
            is_paused = row.state == "approved" and self.world.has_account_case()
            assert row.state in ENDED or waits or is_paused, f"Nothing stuck unseen: {row}"
            assert row.state != "sending", f"Nothing stuck unseen: {row}"
            if self.world.is_honest and provider_refunds_for[row.key]:
                (made,) = provider_refunds_for[row.key]
                assert row.state == made.status, f"Evidence only: {row} ends apart from {made}"
        for stem in _made_twice(books):
            family = [row for row in rows if row.key.startswith(stem)]
            kinds = {kind for row in family for kind in row.cases + row.closed_by_hand}
            assert kinds & {"duplicate", "mismatch"}, f"At most once: no case for {family}"

    def _began_an_attempt(self, row):
        return row.id in self._before and row.attempts > self._before[row.id].attempts

    def _approved_first(self, row, made):
        if made or row.attempts:
            people = set(row.approvers) - {0, row.requester}
            assert people <= self.world.approvers_asked[row.id], f"Approved first: {row}"
            needed = self.world.approvers_for(row.amount)
            assert row.approvers and len(people) >= needed, f"Approved first: {row}"
        for each in made if self.world.is_honest else ():
            sent = each.payment_id, each.amount_minor
            assert sent == (self.world.canonical[row.payment], row.amount), f"Approved first: {row}"

    def _evidence_only(self, row, made):
        breach = f"Evidence only: {row} beside {made}"
        if row.state == "succeeded":
            assert any(each.has_succeeded for each in made), breach
        if row.state == "pending":
            assert made, breach
        if row.state in NEVER_SENT:
            assert not made, breach
        if self.world.is_honest:
            assert row.state != "failed" or all(each.status == "failed" for each in made), breach
            assert "failed" not in row.events[:-1], breach
            went_back = row.events[-2:] == ["succeeded", "pending"]
            assert not went_back or made[0].id in self.world.reopened, breach

    def _not_stuck_unseen(self, row, family):
        breach = f"Nothing stuck unseen: {row}"
        assert row.state in (*ENDED, "awaiting_approval") or row.due or row.cases, breach
        assert ("unknown" in row.cases) == (row.state == "unknown"), breach
        assert ("held" in row.cases) == bool(row.hold), breach
        if row.state == "failed" and all(each.state in ENDED[1:] for each in family):
            kinds = {kind for each in family for kind in each.cases + each.closed_by_hand}
            # Whether adjustments settled all of it is for `DebtJudge` to say.
            assert kinds & {"failed", "late_failure"} or any(r.is_adjusted for r in family), breach

    def _within_the_payment(self, row, rows, books):
        world, payment = self.world, self.world.canonical[row.payment]
        if world.can.has_lookup:
            ours = [r for r in rows if world.canonical[r.payment] == payment and r.state in LIVE]
            # An outside refund that was there before the request is one that any check has seen.
            older = world.outside_before.get(row.reference, ())
            outside = [each for each in books if each.id in older and each.status != "failed"]
            total = sum(r.amount for r in ours) + sum(each.amount_minor for each in outside)
            breach = f"Within the payment: {ours} beside {outside}"
            assert total <= world.captured or not world.is_honest, breach

    def _booked_once(self, row):
        expected, is_booked = [], False
        for state in () if self.world.can.keeps_own_ledger else row.events:
            if is_booked != (state == "succeeded"):
                is_booked = not is_booked
                expected.append(row.amount if is_booked else -row.amount)
        assert row.journal == expected, f"Booked once: {row}"


def _by_marker(books):
    provider_refunds_for = defaultdict(list)
    for made in books:
        if not made.outside:
            provider_refunds_for[made.marker].append(made)
    return provider_refunds_for


def _made_twice(books):
    live = (made for made in books if not made.outside and made.status != "failed")
    stems = Counter(made.marker.partition("-")[0] for made in live)
    return [stem for stem, count in stems.items() if count > 1]
