"""The same refunds through the desk, its peers and the floor."""

import statistics
import time

from tests.benchmarks.rig import cpu_seconds, kill, steady_rate

CONTENDERS = {
    "desk": "Refund Desk",
    "with_dbos": "DBOS",
    "with_procrastinate": "Procrastinate",
    "with_django_q": "django-q2",
    "floor": "Floor",
}
REFUNDS = 2000
ROUNDS = 3
FAULTY_REFUNDS = 1000
KILLS = 3
APPROVALS = 21
IDLE_SECONDS = 10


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


def when_idle(rig, contender):
    """The time from starting to approve to the send's arrival, and the CPU that idling takes."""
    with rig.trial(contender) as trial:
        worker = trial.start_worker()
        trial.backlog(20)
        trial.wait_until_done()
        time.sleep(3)
        used = cpu_seconds(worker)
        time.sleep(IDLE_SECONDS)
        idle_share = (cpu_seconds(worker) - used) / IDLE_SECONDS
        waits = []
        for payment in trial.provider.add_payments(APPROVALS, 100_00, "USD"):
            trial.ask("want", [payment])
            time.sleep(0.337)  # Out of step with every contender's polling.
            approved_at = time.time()
            trial.ask("release", [payment])
            time.sleep(0.2)
            trial.wait_until_done()
            waits.append(trial.provider.call_times("send")[-1] - approved_at)
        return statistics.median(waits), idle_share


def measure(rig):
    # In turns, so that a slow minute of the machine is shared out.
    rounds = [{name: refunds_a_second(rig, name) for name in CONTENDERS} for _ in range(ROUNDS)]
    rates = {name: statistics.median(each[name][0] for each in rounds) for name in CONTENDERS}
    idle = {name: when_idle(rig, name) for name in CONTENDERS}
    yield "Refunds a second, no limit", *(f"{rate:.0f}" for rate in rates.values())
    yield (
        "The same, as a share of the floor",
        *(f"{r / rates['floor']:.2f}" for r in rates.values()),
    )
    yield "Provider calls a refund", *(f"{calls:.2f}" for _, calls in rounds[0].values())
    yield "Approval to send, idle", *(f"{wait * 1000:.0f} ms" for wait, _ in idle.values())
    yield "CPU while idle, of one core", *(f"{share:.1%}" for _, share in idle.values())
    yield (
        "Under faults: doubled / stuck / 95% done in / all done in",
        *(under_faults(rig, name) for name in CONTENDERS),
    )
