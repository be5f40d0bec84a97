"""The same refunds through the desk, its peers and the floor."""

import statistics
import time
from contextlib import ExitStack

from tests.benchmarks.idle import idle_shares
from tests.benchmarks.rig import kill, open_rig, print_table, steady_rate

CONTENDERS = {
    "desk": "Refund Desk",
    "with_dbos": "DBOS",
    "with_procrastinate": "Procrastinate",
    "with_django_q": "django-q2",
    "floor": "Floor",
}
REFUNDS = 3000
ROUNDS = 3
FAULTY_REFUNDS = 1000
KILLS = 3
APPROVALS = 21


def refunds_a_second(rig, contender):
    with rig.trial(contender) as trial:
        trial.backlog(REFUNDS)
        trial.start_worker()
        trial.wait_for_sends(REFUNDS)
        if left := trial.wait_until_done():
            raise RuntimeError(f"{contender} left {left} refunds unfinished with no fault")
        rate = steady_rate(trial.provider.call_times("send"))
        return rate, trial.provider.call_count() / REFUNDS


def under_faults(rig, contender):
    """A fifth of replies are lost, and the worker is killed and started again three times."""
    with rig.trial(contender) as trial:
        trial.backlog(FAULTY_REFUNDS)
        trial.provider.inject("lost_reply", probability=0.2)
        started_at = time.monotonic()
        for life in range(1, KILLS + 1):
            worker = trial.start_worker()
            trial.wait_for_sends(FAULTY_REFUNDS * life // (KILLS + 1))
            kill(worker)
        trial.start_worker()
        times, stuck = [], 0
        for allowed in (FAULTY_REFUNDS // 20, 0):  # 95% done, and then all.
            if "never" not in times:
                stuck = trial.wait_until_done(but=allowed)
            times.append("never" if stuck > allowed else f"{time.monotonic() - started_at:.0f} s")
        duplicates = sum(count - 1 for count in trial.provider.refund_counts().values() if count)
        return " / ".join(map(str, [duplicates, stuck, *times]))


def cpu_while_idle(rig):
    """All contenders side by side, so that they share one long window."""
    with ExitStack() as trials:
        workers = []
        for contender in CONTENDERS:
            trial = trials.enter_context(rig.trial(contender))
            workers.append(trial.start_worker())
            trial.backlog(20)
            trial.wait_until_done()
        time.sleep(3)
        return idle_shares(workers)


def approval_to_send(rig, contender):
    """The time from starting to approve to the send's arrival at an idle worker's provider."""
    with rig.trial(contender) as trial:
        trial.start_worker()
        trial.backlog(20)
        trial.wait_until_done()
        time.sleep(3)
        waits = []
        for payment in trial.provider.add_payments(APPROVALS, 100_00, "USD"):
            trial.ask("want", [payment])
            time.sleep(0.337)  # Out of step with every contender's polling.
            approved_at = time.time()
            trial.ask("release", [payment])
            time.sleep(0.2)
            trial.wait_until_done()
            waits.append(trial.provider.call_times("send")[-1] - approved_at)
        return statistics.median(waits)


def measure(rig):
    # In turns, so that a slow minute of the machine is shared out.
    rounds = [{name: refunds_a_second(rig, name) for name in CONTENDERS} for _ in range(ROUNDS)]
    rates = {name: statistics.median(each[name][0] for each in rounds) for name in CONTENDERS}
    waits = [approval_to_send(rig, name) for name in CONTENDERS]
    yield "Refunds a second, no limit", *(f"{rate:.0f}" for rate in rates.values())
    best_peer = max(rate for name, rate in rates.items() if name.startswith("with_"))
    yield "The same, against the best peer", *(f"{r / best_peer:.2f}" for r in rates.values())
    yield "Provider calls a refund", *(f"{calls:.2f}" for _, calls in rounds[0].values())
    yield "Approval to send, idle", *(f"{wait * 1000:.1f} ms" for wait in waits)
    yield "CPU while idle, of one core", *(f"{share:.2%}" for share in cpu_while_idle(rig))
    yield (
        "Under faults: doubled / stuck / 95% done in / all done in",
        *(under_faults(rig, name) for name in CONTENDERS),
    )
    # The desk's time depends on whether a kill falls between an attempt's commit and its send.
    again = ", ".join(under_faults(rig, "desk") for _ in range(ROUNDS - 1))
    yield "The same, in further rounds", again, *[""] * (len(CONTENDERS) - 1)


if __name__ == "__main__":
    with open_rig() as rig:
        print_table(["", *CONTENDERS.values()], measure(rig))
