"""A worker's database session ends. Either the worker is dead, or its tasks go on."""

from django.db import connection

from refunds.models import Refund
from refunds.worker import presence
from tests.faults.simulation.moves import move


@move(15)
def lose_session(world):
    claims = dict(Refund.objects.exclude(claimed_by=None).values_list("pk", "claimed_by"))
    # Most claims are for reads, and the moment that matters is when an attempt is open.
    in_flight = {row.id for row in world.rows if row.state in ("sending", "unknown")}
    holders = [number for pk, number in claims.items() if pk in in_flight]
    if world.dice.random() < 0.1:
        holders = claims.values()
    if not holders:
        return None
    number = world.dice.choice(sorted(holders))
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_unlock_shared(%s, %s)", [presence.WORKER_LOCK, number])
    if is_dead := world.dice.random() < 0.6:
        for task in [task for task in world.tasks if task.worker == number]:
            world.kill(task)
    left = [pk for pk in claims if claims[pk] == number]
    assert presence.release_abandoned() == len(left)
    assert not Refund.objects.filter(pk__in=left, next_action_at__gt=world.desk.clock.now())
    presence.announce(number)
    who = f"{'dead' if is_dead else 'live'} worker {number}"
    return f"session lost by {who}, with {len(left)}; claim {len(world.claim())}"


def end_sessions():
    """A rollback does not free their locks."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_unlock_all()")
