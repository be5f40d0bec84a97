"""One episode's desk, provider and tasks, and what the judge must know of them."""

import itertools
from collections import defaultdict
from datetime import timedelta
from functools import partial

from refunds.models import Account, Case, User
from refunds.worker import presence, resolver
from refunds.worker.account_worker import Step, commit_together
from tests.faults.simulation.record import Record
from tests.faults.simulation.tasks import Task
from tests.support.providers import ADAPTERS

# Whatever an honest provider does late, it does within these: see "It assumes" in the docs.
LATEST_ARRIVAL = timedelta(minutes=50)
LATEST_EFFECT = timedelta(hours=20)
WORKERS = (1, 2)
TIERS = [
    {"currency": "USD", "up_to": "20.00", "approvers": 0, "daily_total": "60.00"},
    {"currency": "USD", "up_to": "100.00", "approvers": 1},
    {"currency": "USD", "approvers": 2},
]


class World:
    captured = 250_00

    def __init__(self, desk, dice, *, is_honest, is_about_people):
        self.is_about_people, self.most_references = is_about_people, 12 if is_about_people else 6
        self.desk, self.dice, self.is_honest = desk, dice, is_honest
        self.provider, self.cast = desk.provider, desk.cast
        self.can = ADAPTERS[desk.account].capabilities
        third_approver = User.objects.create(username="third_approver", roles=["approver"])
        self.approvers = [self.cast.approver, self.cast.second_approver, third_approver]
        count = dice.randint(1, 3) + 2 * is_about_people
        self.payments = desk.provider.add_payments(count, self.captured, "USD")
        self.canonical = {payment: payment for payment in self.payments}
        self.rows, self.tasks, self.intents = [], [], []
        self.approvers_asked = defaultdict(set)
        self.record, self.pages, self.stale_pages = Record(), {}, 0
        self._notes = itertools.count(1)
        self.outside_before = {}
        self.reopened = set()
        self.is_down = False
        for number in WORKERS:
            presence.announce(number)
        desk.configure(approval={"tiers": TIERS})
        # Beside the faults that steps inject, a share of all sends goes astray.
        latest = LATEST_ARRIVAL.total_seconds() if is_honest else dice.choice([20, 2 * 86400])
        self.provider.inject("lost_reply", probability=dice.choice([0, 0.2]))
        self.provider.inject("delayed_request", probability=dice.choice([0.1, 0.4]), seconds=latest)
        self.provider.ignore_keys(not is_honest and dice.random() < 0.5)
        if is_about_people:
            self.provider.inject("fail_at_once", probability=0.4)

    def approvers_for(self, amount_minor):
        return (amount_minor > 20_00) + (amount_minor > 100_00)

    def name_of(self, user_id):
        return next(user.username for user in vars(self.cast).values() if user.pk == user_id)

    def new_note(self):
        return f"Note {next(self._notes)}."

    def new_intent(self, amount):
        name = payment = self.dice.choice(self.payments)
        if self.provider.supports("second_id") and self.dice.random() < 0.3:
            name = self.provider.other_id(payment)
            self.canonical[name] = payment
        self.intents.append(intent := self.desk.intent(amount, payment=name))
        outside = {made.id for made in self.provider.refunds_for(payment) if made.outside}
        self.outside_before[intent.reference] = outside
        return intent

    def has_account_case(self):
        return Case.objects.filter(kind="account", closed_at=None).exists()

    def pick(self, *states):
        rows = [row for row in self.rows if row.state in states]
        return self.dice.choice(rows) if rows else None

    def start(self, name, act, /, **arguments):
        """Most tasks run straight through. The rest stop on the way, and others overtake them."""
        self.tasks.append(task := Task(name, partial(act, **arguments)))
        return self.resume(task, stops=self.stops([1, 2, 3, 4, 99, 99, 99, 99]))

    def run(self, name, act):
        """Straight through."""
        self.tasks.append(task := Task(name, act))
        return self.resume(task, stops=99)

    def stops(self, choices):
        """Fewer steps go on workers' turns where people are to have theirs."""
        return (
            99 if self.is_about_people and self.dice.random() < 0.8 else self.dice.choice(choices)
        )

    def claim(self):
        account = Account.objects.get(pk=self.desk.account)
        number = self.dice.choice(WORKERS)
        claims = resolver.claim(account, limit=100, worker=number)
        tasks = [self.worker(claimed, number) for claimed in claims]
        self.tasks += tasks
        return tasks

    def worker(self, claimed, number=None):
        task = Task(f"worker {claimed.key[:6]}", lambda: resolver.advance(claimed, task.commit_on))
        task.worker = number
        return task

    def resume(self, task, *, stops=1):
        """A worker's commit ends the step, so that the judge sees each one."""
        for _ in range(stops):
            if task.waits_to_commit:
                self.commit_together([task])
                return f"{task.name}: committed"
            where = task.switch()
            if task.dead:
                self.tasks.remove(task)
                break
        return f"{task.name}: {where}"

    def commit_together(self, tasks, *, times=1):
        """The worker runs the steps again if a commit's acknowledgement is lost."""
        steps = [Step.on_refund(*task.waits_to_commit) for task in tasks]
        for _ in range(times):
            results = commit_together(steps)
        for task, result in zip(tasks, results, strict=True):
            task.switch(result)

    def kill(self, task):
        self.tasks.remove(task)
        while task:
            task.throw()

    def pass_time(self, duration):
        """In pieces, since the simulator does what has come due only when it is asked."""
        for limit in (LATEST_ARRIVAL, LATEST_EFFECT - LATEST_ARRIVAL, duration):
            piece = min(limit, duration)
            duration -= piece
            self.desk.clock.advance(seconds=piece.total_seconds())
            self.provider.call_count()
