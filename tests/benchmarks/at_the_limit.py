"""The desk against a provider that is slow and has a rate limit."""

import time
from bisect import bisect_left

from tests.benchmarks.rig import family, open_rig, print_table, steady_rate

LIMIT = 100
LATENCY_SECONDS = 0.3
SECONDS = 20
LOST_REPLIES = 1000


def slow_and_limited(provider):
    provider.set_latency(LATENCY_SECONDS)
    provider.set_rate_limit(LIMIT)


def calls_a_second(rig, *, workers=1, beside_one_that_hangs=False):
    accounts = ("stripe", "hanging") if beside_one_that_hangs else ("stripe",)
    with rig.trial("desk", accounts=accounts, requests_per_second=LIMIT) as trial:
        refunds = LIMIT * SECONDS // 2
        trial.backlog(refunds + 200)
        slow_and_limited(trial.provider)
        if beside_one_that_hangs:
            trial.backlog(refunds, "hanging")
            trial.providers["hanging"].go_down("hang")
        for _ in range(workers):
            trial.start_worker()
        trial.wait_for_sends(refunds)
        times = sorted(trial.provider.call_times() + trial.provider.call_times("rate_limited"))
        busiest = max(bisect_left(times, at + 1) - index for index, at in enumerate(times))
        return steady_rate(times), busiest


def recovery(rig):
    """One lookup a refund is the least that it can take."""
    with rig.trial("desk", requests_per_second=LIMIT) as trial:
        trial.ask("lose_replies", trial.backlog(LOST_REPLIES))
        slow_and_limited(trial.provider)
        calls_before = trial.provider.call_count()
        trial.start_worker()
        while left := trial.ask("unfinished"):
            time.sleep(0.05 if left < 100 else 0.5)
        seconds = time.time() - trial.provider.call_times()[calls_before]
        if len(trial.provider.all_refunds()) != LOST_REPLIES:
            raise RuntimeError("The provider does not hold one refund for each lost reply")
        return seconds / (LOST_REPLIES / LIMIT)


def worker_megabytes(rig, backlog):
    with rig.trial("desk") as trial:
        trial.backlog(backlog)
        worker = trial.start_worker()
        peak = 0
        while trial.provider.call_count("send") < min(backlog, 10_000):
            peak = max(peak, sum(member.memory_full_info().pss for member in family(worker)))
            time.sleep(0.2)
        return max(peak, sum(member.memory_full_info().pss for member in family(worker))) / 2**20


def measure(rig):
    alone, busiest = calls_a_second(rig)
    yield f"Calls a second under a limit of {LIMIT}, one worker", f"{alone:.1f}, at most {busiest}"
    yield "The same, three workers", "{:.1f}, at most {}".format(*calls_a_second(rig, workers=3))
    beside, _ = calls_a_second(rig, beside_one_that_hangs=True)
    yield "Beside an account that hangs, against alone", f"{beside / alone:.2f}"
    yield "1,000 lost replies, against what the limit allows", f"{recovery(rig):.2f}"
    small, large = worker_megabytes(rig, 1000), worker_megabytes(rig, 100_000)
    yield (
        "Worker's memory, backlog of 100,000 against 1,000",
        f"{large / small:.2f} ({large:.0f} MB)",
    )


if __name__ == "__main__":
    with open_rig() as rig:
        print_table(["Refund Desk", ""], measure(rig))
