"""What a worker holds and uses while there is nothing to send, with few accounts and with many.

The workers start one after another and then idle side by side, so they share one window.
"""

import time
from contextlib import ExitStack

import psycopg

from tests.benchmarks.rig import cpu_seconds, family, open_rig

ACCOUNTS = (2, 12, 200)
WINDOW_SECONDS = 60  # Or it would miss the jobs that run each minute.
SWEEP_SECONDS = 3600  # Each Stripe account is swept this often.
CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'refund-desk'
"""
UNCHECKED = "SELECT count(*) FROM refunds_account WHERE NOT is_merchant_confirmed"
UNSWEPT = """
    SELECT count(*) FROM refunds_account WHERE name NOT IN (
        SELECT account_id FROM reconciliation_sweep
        WHERE started_at IS NULL AND covered_to > now() - interval '4 minutes'
    )
"""
MAKE_SWEEPS_DUE = "UPDATE reconciliation_sweep SET covered_to = now() - interval '1 hour'"


class Worker:
    def __init__(self, trial, database):
        self.trial, self.database = trial, database
        trial.backlog(20)
        self._other_connections = self.count(CONNECTIONS)
        started_at = time.time()
        self.process = trial.start("refunds.project", "worker")
        self.wait_for_none(UNCHECKED)
        self.seconds_to_start = time.time() - started_at
        if trial.wait_until_done():
            raise RuntimeError((trial.home / "log").read_text())
        self.seconds_to_send = trial.provider.call_times("send")[0] - started_at
        self.wait_for_none(UNSWEPT)
        self.most_processes = self.most_connections = 0

    def count(self, query):
        return self.database.execute(query).fetchone()[0]

    def wait_for_none(self, query):
        give_up_at = time.monotonic() + 300
        while self.count(query):
            if time.monotonic() > give_up_at:
                raise RuntimeError((self.trial.home / "log").read_text())
            time.sleep(0.05)

    def sample(self):
        connections = self.count(CONNECTIONS) - self._other_connections
        self.most_connections = max(self.most_connections, connections)
        self.most_processes = max(self.most_processes, len(family(self.process)))

    def cpu_of_one_sweep(self):
        used = cpu_seconds(self.process)
        self.database.execute(MAKE_SWEEPS_DUE)
        self.wait_for_none(UNSWEPT)
        return cpu_seconds(self.process) - used


def idle_shares(processes, each_second=lambda: None):
    """Each process's share of one core, with its children's, over the same window."""
    before, started_at = [cpu_seconds(each) for each in processes], time.monotonic()
    while time.monotonic() < started_at + WINDOW_SECONDS:
        each_second()
        time.sleep(1)
    seconds = time.monotonic() - started_at
    return [
        (cpu_seconds(each) - used) / seconds for each, used in zip(processes, before, strict=True)
    ]


def start_worker(rig, stack, accounts):
    names = ["stripe", *(f"shop-{number}" for number in range(1, accounts))]
    trial = stack.enter_context(rig.trial("desk", accounts=names))
    database = stack.enter_context(psycopg.connect(rig.url_of(trial.database), autocommit=True))
    return Worker(trial, database)


def main():
    with open_rig() as rig, ExitStack() as stack:
        workers = [start_worker(rig, stack, accounts) for accounts in ACCOUNTS]
        time.sleep(3)
        processes = [each.process for each in workers]
        shares = idle_shares(processes, lambda: [each.sample() for each in workers])
        sweeps = [each.cpu_of_one_sweep() / SWEEP_SECONDS for each in workers]
    rows = {
        "Processes": [*(each.most_processes for each in workers), "8"],
        "Connections, the most seen": [*(each.most_connections for each in workers), "20"],
        "CPU over a minute, of one core": [*(f"{share:.2%}" for share in shares), "0.5%"],
        "More for sweeps, spread over their hour": [*(f"{s:.2%}" for s in sweeps), ""],
        "Start to first send": [*(f"{each.seconds_to_send:.1f} s" for each in workers), ""],
        "Start to all accounts checked": [*(f"{w.seconds_to_start:.1f} s" for w in workers), ""],
    }
    print("| Accounts |", " | ".join(map(str, ACCOUNTS)), "| Goal |")
    print("|---" * (len(ACCOUNTS) + 2) + "|")
    for name, cells in rows.items():
        print("|", " | ".join(map(str, [name, *cells])), "|")


if __name__ == "__main__":
    main()
