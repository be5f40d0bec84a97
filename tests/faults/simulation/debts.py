"""Promise 8, "Owed until settled": the steps that adjust a balance, and its judge.

The judge works each debt out from the order of events and from what people pressed.
"""

from collections import defaultdict, namedtuple
from functools import partial

from django.db import connection

from refunds.domain.money import Money
from refunds.models import Adjustment, Refund
from refunds.services import adjustments
from tests.faults.simulation.moves import move

PROMISE = "Owed until settled"
SIGNS = {"paid_another_way": -1, "waived": -1, "recovered": 1, "written_off": 1}
UNDER_WAY = ("approved", "sending", "unknown", "pending")
ABOUT_A_DEBT = {"failed", "late_failure", "underpaid"}

Stated = namedtuple("Stated", "reference owed paid outstanding")
Adjusted = namedtuple("Adjusted", "reference id kind amount undone note first second case")
_STATED = "SELECT reference, owed_minor, paid_minor, outstanding_minor FROM refunds_balance"
_ADJUSTED = """SELECT r.reference, a.id, kind, a.amount_minor, undone_minor, note,
    recorded_by_id, confirmed_by_id, case_id
    FROM refunds_adjustment a JOIN refunds_refund r ON r.id = a.refund_id
    WHERE confirmed_at IS NOT NULL"""


def _read(row_type, sql):
    return [row_type(*row) for row in connection.connection.execute(sql, prepare=True)]


def _was_a_mistake(row):
    """The provider refused the send with a code for a wrong payment or amount."""
    codes = r", (137|167|resource_missing|INVALID_RESOURCE_ID|REFUND_AMOUNT_EXCEEDED)\)"
    was_refused = row.events[-2:] == ["sending", "failed"]
    return was_refused and Refund.objects.filter(pk=row.id, failure__regex=codes).exists()


def _an_operator(world):
    return world.dice.choice([world.cast.operator, world.cast.second_operator])


@move(1.5, is_decision=True)
def record_adjustment(world):
    if not (unsettled := [each for each in _read(Stated, _STATED) if each.outstanding]):
        return None
    stated, person = world.dice.choice(sorted(unsettled)), _an_operator(world)
    row = [row for row in world.rows if row.reference == stated.reference][-1]
    if row.state in UNDER_WAY and world.dice.random() < 0.8:
        return None
    kind = world.dice.choice([k for k, sign in SIGNS.items() if sign * stated.outstanding < 0])
    minor, note = world.dice.choice([abs(stated.outstanding), 5_00]), world.new_note()
    world.record.adjustments.add((kind, minor, note, person.pk))
    act = partial(
        adjustments.record_adjustment,
        refund_id=row.id,
        actor=person,
        kind=kind,
        amount=Money(minor, "USD").decimal,
        note=note,
        method="bank_transfer" if kind in ("paid_another_way", "recovered") else "",
    )
    return world.start(f"{person}: record {minor} {kind}", act)


@move(6, is_decision=True)
def answer_adjustment(world):
    waiting = Adjustment.objects.filter(confirmed_at=None, dismissed_at=None).order_by("pk")
    if not (ids := world.record.adjustments and list(waiting.values_list("pk", flat=True))):
        return None
    pk, person = world.dice.choice(ids), _an_operator(world)
    act = adjustments.dismiss_adjustment
    if world.dice.random() < 0.8:
        act = adjustments.confirm_adjustment
        world.record.confirmations.add((pk, person.pk))
    return world.start(f"{person}: {act.__name__}", act, adjustment_id=pk, actor=person)


class DebtJudge:
    def __init__(self, world):
        self.world = world
        self._attempts, self._states, self._confirmed = {}, {}, set()
        self._debts = {}  # The tries that make a debt, each with its amount.

    def after_step(self, rows, books):
        families, adjusted = defaultdict(list), defaultdict(list)
        for row in rows:
            families[row.reference].append(row)
        for each in _read(Adjusted, _ADJUSTED):
            adjusted[each.reference].append(each)
        balances = {each.reference: each for each in _read(Stated, _STATED)}
        for reference, family in families.items():
            new = [each for each in adjusted[reference] if each.id not in self._confirmed]
            for each in new:
                self._took_two_people(each)
            self._note_debts(family, new)
            self._judge(balances[reference], family, adjusted[reference], books)
        self._attempts = {row.id: row.attempts for row in rows}
        self._states = {row.id: row.state for row in rows}

    def at_rest(self, rows, books):
        for stated in _read(Stated, _STATED) if self.world.is_honest else ():
            keys = {row.key for row in rows if row.reference == stated.reference}
            paid = sum(
                r.amount_minor for r in books if r.marker in keys and r.status == "succeeded"
            )
            assert stated.paid == paid, f"{PROMISE}: {stated}, but the provider paid {paid}"

    def _took_two_people(self, each):
        """A case's closing is judged with the other decisions."""
        record = self.world.record
        was_recorded = (each.kind, each.amount, each.note, each.first) in record.adjustments
        was_agreed = each.case or (was_recorded and (each.id, each.second) in record.confirmations)
        assert was_agreed and each.first != each.second, f"{PROMISE}: no two agreed to {each}"
        self._confirmed.add(each.id)

    def _note_debts(self, family, newly_adjusted):
        for row in (row for row in family if row.state != self._states.get(row.id)):
            never_fitted = row.events[-2:] == ["approved", "failed"] or _was_a_mistake(row)
            was_withdrawn = row.state == "cancelled" and not newly_adjusted
            if never_fitted or was_withdrawn:
                self._debts.pop(row.id, None)
            elif "approved" in row.events:
                self._debts[row.id] = row.amount
        # Two people who say that a mistaken request was paid say that it was owed.
        for each in newly_adjusted:
            if each.case and not any(row.id in self._debts for row in family):
                failed = [row for row in family if row.state == "failed"][-1]
                self._debts[failed.id] = failed.amount

    def _judge(self, stated, family, adjusted, books):
        breach = f"{PROMISE}: {stated} for {family} after {adjusted}"
        owed = max((self._debts.get(row.id, 0) for row in family), default=0)
        keys = {row.key for row in family}
        ever_paid = sum(r.amount_minor for r in books if r.marker in keys and r.has_succeeded)
        assert stated.paid <= ever_paid or not self.world.is_honest, breach
        assert all(each.kind == "written_off" for each in adjusted if each.undone), breach
        left = owed - stated.paid + sum(SIGNS[a.kind] * (a.amount - a.undone) for a in adjusted)
        assert (stated.owed, stated.outstanding) == (owed, left), breach

        cases = {kind for row in family for kind in row.cases}
        coming = sum(row.amount for row in family if row.state in UNDER_WAY)
        assert 0 <= left <= coming or cases, f"{breach}: it has no case"
        assert not (owed and left <= 0 and cases & ABOUT_A_DEBT), (
            f"{breach}: a case says it is owed"
        )
        for row in family:
            if row.state == "sending" and row.attempts > self._attempts.get(row.id, 0):
                assert row.amount <= left, f"{breach}: more is sent than is owed"
