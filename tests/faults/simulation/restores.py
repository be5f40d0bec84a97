"""A restore that is declared, as by `mark_restored`. No row is lost, which the desk cannot know."""

from collections import Counter

from django.db import connection

from refunds.models import Account
from refunds.queries.restores import awaiting_release
from refunds.services import accounts, restores
from tests.faults.simulation.moves import move
from tests.faults.simulation.promises import ENDED

_RELEASES = """SELECT reference, count(*) FROM refunds_approval a
    JOIN refunds_refund r ON r.id = a.refund_id WHERE decision = 'released' GROUP BY 1"""


@move(0.2)
def mark_restored(world):
    if world.restore.has_happened or not world.rows:
        return None
    while world.tasks:
        world.kill(world.tasks[0])
    world.restore.begin(world.rows)
    accounts.pause_after_restore(backup_taken_at=world.desk.clock.now())
    return "mark restored"


@move(5)
def release_after_the_restore(world):
    if not world.restore.has_happened:
        return None
    waiting = awaiting_release().order_by("pk").values_list("pk", flat=True)
    ticked = [pk for pk in waiting if world.dice.random() < 0.5]
    person = world.dice.choice(world.approvers)
    name = f"{person}: release {len(ticked)} after the restore"
    return ticked and world.start(
        name, restores.release_references, refund_ids=ticked, actor=person
    )


@move(10)
def end_the_wait(world):
    if not world.restore.is_waiting:
        return None
    account = Account.objects.get(pk=world.desk.account)
    if account.restored_at:
        now = world.desk.clock.now()
        accounts.note_coverage(name=account.name, since=account.backup_taken_at, until=now)
        for person in (world.cast.operator, world.cast.approver):
            accounts.end_restore_wait(name=account.name, actor=person)
    world.restore.is_waiting = False
    return "two people end the wait"


class RestoreJudge:
    """No reference that the restore put in doubt gains an attempt or a generation unreleased."""

    def __init__(self):
        self.has_happened = self.is_waiting = False
        self._releases, self._known, self._frozen = Counter(), set(), {}

    def begin(self, rows):
        self.has_happened = self.is_waiting = True
        self._releases, self._known = _releases(), {row.reference for row in rows}
        for row in rows:
            if row.state not in ENDED or {"failed", "late_failure"} & set(row.cases):
                self._frozen[row.reference] = _progress(rows, row.reference)

    def after_step(self, rows):
        for reference in {row.reference for row in rows if self.is_waiting} - self._known:
            self._known.add(reference)
            self._frozen[reference] = _progress(rows, reference)
        if not self._frozen:
            return
        paid = {row.reference for row in rows if row.state == "succeeded"}
        for reference in paid | set(_releases() - self._releases):
            self._frozen.pop(reference, None)
        for reference, progress in self._frozen.items():
            assert _progress(rows, reference) == progress, f"Released first: {reference}"


def _releases():
    return Counter(dict(connection.connection.execute(_RELEASES).fetchall()))


def _progress(rows, reference):
    """The number of attempts of each generation."""
    return [row.attempts for row in rows if row.reference == reference]
