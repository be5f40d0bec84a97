"""Real processes, killed and frozen while refunds go through the API: python -m tests.faults.chaos.

Two `serve` processes and two workers share a PostgreSQL of the run's own, with fsync on. The run
signals only processes that it started.
"""

import argparse
import itertools
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil
import psycopg

from refunds.project.postgres import embedded, supervisor
from refunds.simulator import simulator_process
from tests.project.installation import Installation, address_of

CALLERS = 6
LOST_REPLIES = 0.2
CALL_SECONDS = 2  # An attempt's deadline is 5 s later, so the longer freezes outlast it.
FREEZE_SECONDS = (1, 10)
BLOW_EVERY_SECONDS = (2, 5)
GIVE_UP_AFTER_SECONDS = 300  # With no progress at all.
# Four in five refunds fit this tier. The rest need an approver's call.
TIER = """[[approval.tiers]]
currency = "USD"
up_to = "50.00"
approvers = 0
daily_total = "100000000.00"
"""
MAKE_USERS = """
import django; django.setup()
from django.core.management import call_command as run
run("add_user", "shop", "--role=requester", "--service"); run("add_user", "ana", "--role=approver")
run("add_token", "shop"); run("add_token", "ana")
"""
MUST_BE_ZERO = ("duplicates", "acknowledged requests lost", "unfinished", "open cases", "breaches")


class Database:
    def __init__(self, folder):
        self.server = embedded.server_in(folder)
        host = quote(self.server.attach(), safe="")
        self.url = f"postgresql://{supervisor.USER}@{host}/{embedded.DATABASE}"
        assert self.ask("SHOW fsync") == self.ask("SHOW synchronous_commit") == [("on",)]

    def ask(self, query):
        """No rows while the server is away."""
        with suppress(psycopg.OperationalError), psycopg.connect(self.url) as connection:
            return connection.execute(query).fetchall()
        return []

    def stop(self, how):
        """Its supervisor starts it again."""
        pid = int((self.server.data / "postmaster.pid").read_text().split()[0])
        (ours,) = [child for child in psutil.Process().children(recursive=True) if child.pid == pid]
        ours.send_signal(how)


class Havoc:
    """Hits a worker every few seconds, and the database now and then."""

    def __init__(self, desk, database, *, seed, restart_every):
        self.desk, self.database, self.restart_every = desk, database, restart_every
        self.dice, self.tally = random.Random(seed), Counter()
        self.workers = [desk.start("worker") for _ in range(2)]
        self._blows = itertools.cycle([self._kill, self._freeze])
        self._stops = itertools.cycle([signal.SIGQUIT, signal.SIGINT])  # A crash; a clean stop.
        self._frozen_until, self._were_up = {}, set()
        self._blow_at = time.monotonic()
        self._restart_at = self._in(restart_every)

    def has_done_everything(self):
        return len(self.tally) == 3

    def tick(self):
        self.thaw(time.monotonic())
        for worker in [each for each in self.workers if each.poll() is not None]:
            # With no database it refuses to start, and a service manager tries again. One that
            # has been up must outlive every restart.
            last_words = worker.log.read_text()
            assert worker not in self._were_up and "database cannot be used" in last_words, (
                last_words
            )
            self._replace(worker)
        if time.monotonic() >= self._blow_at and (awake := self.awake()):
            next(self._blows)(self.dice.choice(awake))
            self._blow_at = self._in(BLOW_EVERY_SECONDS)
        if time.monotonic() >= self._restart_at and self.database.ask("SELECT 1"):
            self.database.stop(next(self._stops))
            self.tally["database restarts"] += 1
            self._restart_at = self._in(self.restart_every)

    def awake(self):
        """None while one is starting, or on a slow machine no worker would ever get to work."""
        beats = self.database.ask("SELECT split_part(worker, ':', 2)::int FROM refunds_heartbeat")
        self._were_up |= {worker for worker in self.workers if (worker.pid,) in beats}
        are_up = self._were_up.issuperset(self.workers)
        return [worker for worker in self.workers if are_up and worker not in self._frozen_until]

    def thaw(self, now):
        for worker in [w for w, until in self._frozen_until.items() if until <= now]:
            worker.send_signal(signal.SIGCONT)
            del self._frozen_until[worker]

    def _kill(self, worker):
        worker.kill()
        worker.wait()
        self._replace(worker)
        self.tally["kills"] += 1

    def _replace(self, worker):
        self.workers[self.workers.index(worker)] = self.desk.start("worker")

    def _freeze(self, worker):
        worker.send_signal(signal.SIGSTOP)
        self._frozen_until[worker] = self._in(FREEZE_SECONDS)
        self.tally["freezes"] += 1

    def _in(self, seconds):
        return time.monotonic() + self.dice.uniform(*seconds)


class Shop:
    """Asks again with the same reference until it is answered, as the docs tell callers to."""

    def __init__(self, addresses, tokens):
        self.addresses, self.tokens = itertools.cycle(addresses), tokens
        self.acknowledged, self.gave_up = set(), threading.Event()
        self.client = httpx.Client(trust_env=False, timeout=60)

    def refund(self, number, payment):
        needs_approver = number % 5 == 0
        body = {"reference": f"order-{number}", "account": "stripe", "payment": payment}
        body |= {"amount": "100.00" if needs_approver else "40.00", "currency": "USD"}
        refund = self._post("refunds/", self.tokens[0], {**body, "reason": "Returned"})
        self.acknowledged.add(refund["id"])
        if needs_approver:
            self._post(f"refunds/{refund['id']}/approve/", self.tokens[1], {})

    def _post(self, path, token, body):
        while not self.gave_up.is_set():
            with suppress(httpx.TransportError):
                url = f"{next(self.addresses)}/api/v1/{path}"
                answer = self.client.post(
                    url, json=body, headers={"Authorization": f"Bearer {token}"}
                )
                if answer.status_code < 500 and answer.status_code != 429:
                    return answer.raise_for_status().json()
            time.sleep(0.3)
        raise TimeoutError("The run has ended.")


def run(folder, *, refunds, seed=0, restart_every=(5, 40), least_seconds=0, report=lambda _: None):
    """Gives the figures. Those in MUST_BE_ZERO are the verdict."""
    with ExitStack() as stack:
        stack.callback(embedded.server_in(folder).release)
        database = Database(folder)
        provider = stack.enter_context(simulator_process(seed=seed)).provider("stripe")
        payments = provider.add_payments(refunds, 250_00, "USD")
        provider.inject("lost_reply", probability=LOST_REPLIES)
        provider.set_latency(0.05)  # So that most blows land on calls in flight.
        desk = Installation(
            folder / "home",
            DATABASE_URL=database.url,
            DJANGO_SETTINGS_MODULE="refunds.project.settings",
            REFUND_DESK_SECRET_KEY="a secret for this run alone, long enough to be taken as one",
        )
        stack.callback(desk.close)
        desk.configure_stripe(
            provider, TIER, call_timeout_seconds=CALL_SECONDS, recheck_seconds=[1, 2, 5]
        )
        tokens = _make_users(desk)
        servers = [desk.serve("--no-worker") for _ in range(2)]
        havoc = Havoc(desk, database, seed=seed, restart_every=restart_every)
        shop = Shop([address_of(server) for server in servers], tokens)
        stack.callback(shop.client.close)
        callers = stack.enter_context(ThreadPoolExecutor(CALLERS))
        stack.callback(shop.gave_up.set)

        waiting, calls, started = list(enumerate(payments)), [], time.monotonic()
        progress_at, done = started, 0
        while done < refunds and time.monotonic() - progress_at < GIVE_UP_AFTER_SECONDS:
            # The last quarter waits until every kind of blow has fallen, however short the run.
            elapsed = time.monotonic() - started
            share = min(
                elapsed / (least_seconds or 0.01), 1 if havoc.has_done_everything() else 0.75
            )
            for number, payment in waiting[len(calls) : int(refunds * share)]:
                calls.append(callers.submit(shop.refund, number, payment))
            havoc.tick()
            for process in servers:
                assert process.poll() is None, f"It ended by itself: {process.log.read_text()}"
            for (count,) in database.ask(_DONE):
                if count > done:
                    done, progress_at = count, time.monotonic()
                    report(f"{done:,} of {refunds:,} after {elapsed:.0f} s; {dict(havoc.tally)}")
            time.sleep(0.5)
        havoc.thaw(float("inf"))
        if done == refunds:
            for call in calls:
                call.result(GIVE_UP_AFTER_SECONDS)
        seconds = round(time.monotonic() - started)
        return {**_judge(desk, database, provider, shop), **havoc.tally, "seconds": seconds}


_DONE = "SELECT count(*) FROM refunds_refund WHERE state = 'succeeded'"


def _make_users(desk):
    status, output = _run_to_its_end(desk.start_python("-c", MAKE_USERS))
    assert status == 0, output
    return output.split()[-2:]


def _run_to_its_end(process):
    output = process.stdout.read()
    return process.wait(), output + (process.log.read_text() if process.returncode else "")


def _judge(desk, database, provider, shop):
    while not database.ask("SELECT 1"):
        time.sleep(0.2)
    rows = database.ask("SELECT id::text, state, key, provider_refund_id FROM refunds_refund")
    books = {(made.marker, made.id) for made in provider.all_refunds()}
    counts = provider.refund_counts().values()
    finished = sum(state == "succeeded" and (key, made) in books for _, state, key, made in rows)
    ((unknown, replays, open_cases),) = database.ask(
        """SELECT (SELECT count(*) FROM refunds_case WHERE kind = 'unknown'),
            (SELECT count(*) FROM refunds_attempt WHERE is_replay),
            (SELECT count(*) FROM refunds_case WHERE closed_at IS NULL AND kind <> 'account')"""
    )
    status, breaches = _run_to_its_end(desk.start("verify"))
    print(breaches if status else "", end="")
    return {
        "duplicates": sum(max(0, count - 1) for count in counts),
        "acknowledged requests lost": len(shop.acknowledged - {row[0] for row in rows}),
        "unfinished": len(counts) - finished,
        "open cases": open_cases,
        "breaches": status and max(1, len(breaches.splitlines()) - 1),
        "refunds at the provider": sum(counts),
        "replies lost": len(provider.withheld_replies()),
        "were unknown": unknown,
        "replays": replays,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refunds", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="desk-chaos-") as folder:
        figures = run(
            Path(folder),
            refunds=options.refunds,
            seed=options.seed,
            report=lambda line: print(line, end="\r", file=sys.stderr, flush=True),
        )
    print("", *(f"{count:>8,} {name}" for name, count in figures.items()), sep="\n")
    return any(figures[name] for name in MUST_BE_ZERO)


if __name__ == "__main__":
    sys.exit(main())
