"""From a worker's SIGKILL until its refunds are settled, beside a second one. Default settings."""

import statistics
import time
from contextlib import ExitStack

import psycopg

from refunds.simulator import Simulator
from tests.benchmarks.rig import Trial, kill, open_rig

ROUNDS = 3
PATIENCE_SECONDS = 60
# Where the provider holds each refund's call while the worker is killed, and the goal.
KINDS = {
    "Made by the provider, with no reply yet": ({"after_refunding": True}, 5),
    "Only claimed": ({"on": "lookup"}, 5),
    "Committed, but never received": ({}, None),
}
_SETTLED_AT = """SELECT payment_reference, extract(epoch FROM state_since)::float
    FROM refunds_refund WHERE state = 'succeeded' AND payment_reference = ANY(%s)"""
_EARLY_REPLAYS = """SELECT count(*) FROM refunds_attempt replay JOIN refunds_attempt first
    USING (refund_id) WHERE replay.number > first.number AND replay.started_at < first.deadline"""


def wait_until(condition):
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > give_up_at:
            raise RuntimeError("The workers made no progress.")
        time.sleep(0.05)


def kill_in_the_middle(trial, database, worker, kinds):
    """Gives the worker that takes over, and for each kind its payment and the time of the kill."""

    def count(table):
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    payments = trial.provider.add_payments(len(kinds), 100_00, "USD")
    trial.ask("want", payments)
    unread = "refunds_refund WHERE state = 'awaiting_approval' AND next_action_at IS NOT NULL"
    wait_until(lambda: not count(unread))
    gates = [
        trial.provider.block_next_send(payment=payment, **KINDS[kind][0])
        for kind, payment in zip(kinds, payments, strict=True)
    ]
    trial.ask("release", payments)
    for gate in gates:
        gate.wait_until_blocked(PATIENCE_SECONDS)
    workers = count("refunds_heartbeat")
    second = trial.start_worker()
    wait_until(lambda: count("refunds_heartbeat") > workers)
    time.sleep(0.1 + workers % ROUNDS / ROUNDS)  # At another point between its polls each time.
    if database.execute(_SETTLED_AT, [payments]).rowcount:
        raise RuntimeError("A refund was settled before the kill.")
    killed_at = time.time()
    kill(worker)
    left = {payment: (kind, killed_at) for kind, payment in zip(kinds, payments, strict=True)}
    quick = [payment for payment, (kind, _) in left.items() if KINDS[kind][1]]
    wait_until(lambda: database.execute(_SETTLED_AT, [quick]).rowcount == len(quick))
    return second, left


def measure(rig):
    """Gives each kind's seconds. Only the last round has a refund that waits for its deadline."""
    rig.sql("CREATE DATABASE killed")
    with Simulator() as simulator, ExitStack() as stack:
        provider = simulator.provider("stripe")
        trial = Trial(rig, "killed", "desk", {"stripe": provider}, {}, stack)
        database = stack.enter_context(psycopg.connect(rig.url_of("killed"), autocommit=True))
        worker, left = trial.start_worker(), {}
        for number in range(1, ROUNDS + 1):
            kinds = [kind for kind, (_, goal) in KINDS.items() if goal or number == ROUNDS]
            worker, more = kill_in_the_middle(trial, database, worker, kinds)
            left |= more
        if trial.wait_until_done() or provider.refund_counts() != dict.fromkeys(left, 1):
            raise RuntimeError(f"Not one refund each: {provider.refund_counts()}")
        if database.execute(_EARLY_REPLAYS).fetchone()[0]:
            raise RuntimeError("A replay did not wait for the deadline.")
        if database.execute("SELECT FROM refunds_observation WHERE source = 'sweep'").rowcount:
            raise RuntimeError("A sweep found a refund, so the time is not the second worker's.")
        seconds = {kind: [] for kind in KINDS}
        for payment, settled_at in database.execute(_SETTLED_AT, [list(left)]):
            kind, killed_at = left[payment]
            seconds[kind].append(settled_at - killed_at)
        return seconds


def main():
    with open_rig() as rig:
        seconds = measure(rig)
    print("| A killed worker's refund | Kills | Median | Slowest | Goal | Slowest / goal |")
    print("|---" * 6 + "|")
    for kind, times in seconds.items():
        goal, slowest = KINDS[kind][1], max(times)
        against = f"{goal} s | {slowest / goal:.2f}" if goal else "Not before its deadline | -"
        median = statistics.median(times)
        print(f"| {kind} | {len(times)} | {median:.1f} s | {slowest:.1f} s | {against} |")


if __name__ == "__main__":
    main()
