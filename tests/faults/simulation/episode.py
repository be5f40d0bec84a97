"""One seed's story: random steps, each judged, and then a calm in which all must come to rest."""

import random
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from unittest.mock import patch

from django.conf import settings
from django.db import connection, transaction

from reconciliation.verify.invariants import find_breaches
from refunds import clients
from refunds import clock as desk_clock
from refunds.models import Adjustment, Attempt, Case, Finding
from refunds.simulator import Simulator
from tests.faults.simulation import people  # noqa: F401 (it adds its moves)
from tests.faults.simulation.debts import DebtJudge
from tests.faults.simulation.decisions import DecisionJudge
from tests.faults.simulation.moves import DECISIONS, WEIGHTS
from tests.faults.simulation.promises import Judge, read_rows
from tests.faults.simulation.restores import RestoreJudge
from tests.faults.simulation.sessions import end_sessions
from tests.faults.simulation.tasks import stopping_points
from tests.faults.simulation.world import World
from tests.support import inbound
from tests.support.clock import Clock
from tests.support.desk import Desk, make_cast
from tests.support.providers import ADAPTERS

STEPS = 200
ROUNDS_OF_CALM = (timedelta(minutes=15), timedelta(hours=7), timedelta(days=4))


class Broken(AssertionError):
    pass


def is_about_people(seed):
    """Such an episode has more references and decisions. Each provider gets both kinds."""
    return seed // len(ADAPTERS) % 2 == 1


def play(seed, *, steps=STEPS, stops_at_commits=True, at_the_end=lambda world: None):
    """Gives each step in words, and a tally. The seed also chooses the provider."""
    story = []
    with fresh_world(seed, stops_at_commits) as world:
        try:
            judge, decisions, debts = Judge(world), DecisionJudge(world), DebtJudge(world)
            world.restore = RestoreJudge()
            for told in _steps(world, steps):
                world.rows = read_rows()
                story.append(f"{told}  [{' '.join(row.state for row in world.rows)}]")
                judge.after_step(world.rows)
                world.restore.after_step(world.rows)
                books = world.provider.all_refunds()
                decisions.after_step(world.rows, books)
                debts.after_step(world.rows, books)
            judge.at_rest(world.rows)
            debts.at_rest(world.rows, world.provider.all_refunds())
            assert list(find_breaches()) == []
            connection.check_constraints()
        except Exception as error:
            kind = "an honest" if world.is_honest else "a dishonest"
            raise Broken(
                "\n".join([*story, f"{type(error).__name__}: {error}"])
                + f"\nSeed {seed}, with {kind} {world.can.label}. To see it again:"
                + f"\npython -m tests.faults.soak --seed {seed} --steps 1"
            ) from error
        at_the_end(world)
        return story, Counter(
            steps=len(story),
            episodes=1,
            crashes=sum(told.startswith("crash") for told in story),
            lost_sessions=sum(told.startswith("session lost") for told in story),
            refunds=len(world.rows),
            made=len(world.provider.all_refunds()),
            unknown=sum("unknown" in row.events for row in world.rows),
            replays=Attempt.objects.filter(is_replay=True).count(),
            findings=Finding.objects.exclude(confirmed_at=None).count(),
            adjustments=Adjustment.objects.exclude(confirmed_at=None).count(),
            replaced=sum(not row.key.endswith("-1") for row in world.rows),
            rejected=sum(row.state == "rejected" for row in world.rows),
            in_batches=sum(row.batch is not None for row in world.rows),
            approved_by_several=sum(len(row.approvers) > 1 for row in world.rows),
            restores=world.restore.has_happened,
            stale_pages=world.stale_pages,
            duplicates_caught=Case.objects.filter(kind="duplicate").count(),
        )


def _steps(world, count):
    # Each episode leans its own way, which reaches corners that one fixed mix rarely does.
    favoured = DECISIONS if world.is_about_people else ()
    weights = [
        weight * world.dice.choice([0.3, 1, 1, 1, 3]) * (4 if move in favoured else 1)
        for move, weight in WEIGHTS.items()
    ]
    for _ in range(count):
        while not (told := world.dice.choices(list(WEIGHTS), weights)[0](world)):
            pass
        yield told
    yield from _back_off(world)


def _back_off(world):
    world.provider.clear_faults()
    for task in list(world.tasks):
        if world.dice.random() < 0.3:
            world.kill(task)
    yield from _finish_tasks(world)
    world.provider.land_delayed()
    for duration in ROUNDS_OF_CALM:
        world.pass_time(duration)
        yield f"calm: {duration} pass"
        while world.claim():
            yield from _finish_tasks(world)
        world.provider.settle_pending()
        for hook in world.provider.take_webhooks():
            assert inbound.post(world.desk, hook).status_code == 200
        inbound.listen(world.desk)
        yield "calm: listen"


def _finish_tasks(world):
    while world.tasks:
        yield f"calm: {world.resume(world.tasks[0], stops=99)}"


@contextmanager
def fresh_world(seed, stops_at_commits=True):
    """An episode's commits are savepoints in one transaction, which is then thrown away."""
    dice, clock = random.Random(seed), Clock()
    name = list(ADAPTERS)[seed % len(ADAPTERS)]
    everything = transaction.atomic()
    everything._from_testcase = True  # Lets a durable block nest, as in Django's own TestCase.
    with ExitStack() as stack:
        stack.enter_context(patch.object(desk_clock, "source", clock.now))
        stack.callback(setattr, settings, "DESK_CONFIG", settings.DESK_CONFIG)
        simulator = stack.enter_context(Simulator(now=clock.now, seed=seed))
        stack.callback(clients.close_all)
        stack.callback(end_sessions)
        stack.enter_context(everything)
        stack.callback(transaction.set_rollback, True)
        stack.enter_context(stopping_points(at_commits=stops_at_commits))
        desk = Desk(simulator=simulator, clock=clock, cast=make_cast(), provider_name=name)
        world = World(
            desk, dice, is_honest=dice.random() < 0.8, is_about_people=is_about_people(seed)
        )
        try:
            yield world
        finally:
            while world.tasks:
                world.kill(world.tasks[0])
