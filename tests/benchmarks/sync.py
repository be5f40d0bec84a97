"""Peak memory of `sync` as the history grows, and what a second run adds. Linux only.

python -m tests.benchmarks.sync [SMALL LARGE]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import psycopg

from refunds.project.postgres import embedded, supervisor
from refunds.simulator import Simulator

MOST_GROWTH = 1.2
# getrusage would count this process too, simulator and all, from before the fork.
SYNC_AND_TELL_PEAK = """
import atexit, runpy, sys
atexit.register(lambda: print(*(l for l in open("/proc/self/status") if "VmHWM" in l), end=""))
sys.argv = ["refund-desk", "sync", "stripe"]
runpy.run_module("refunds.project", run_name="__main__")
"""


def add_history(provider, count):
    """Over 80 days. Each 200 refunds hold four suspicions, and a failure that was repaid."""
    start, step = datetime.now(UTC) - timedelta(days=85), timedelta(days=80) / count
    payments = provider.add_payments(count, 100_00, "USD")
    statuses = {0: "failed", 1: "failed", 2: "pending"}
    for number in range(count):
        place = number % 200
        payment = payments[number - 150 if place in (150, 153) else number]
        status = statuses.get(place, "succeeded")
        provider.add_outside_refund(payment, 20_00, status=status, created_at=start + number * step)
        if place == 4:
            provider.dispute(payment)
    return count // 200 * 4


def measure(count):
    with tempfile.TemporaryDirectory(prefix="desk-sync-") as folder, Simulator() as simulator:
        provider, server = simulator.provider("stripe"), embedded.server_in(Path(folder))
        planted = add_history(provider, count)
        provider.read_only()
        section = {**provider.account_config(), "mode": "watch", "requests_per_second": 1_000_000}
        lines = ["[accounts.stripe]", *(f"{k} = {json.dumps(v)}" for k, v in section.items())]
        (Path(folder) / "config.toml").write_text("\n".join(lines))
        url = (
            f"postgresql://{supervisor.USER}@{quote(server.attach(), safe='')}/{embedded.DATABASE}"
        )
        env = os.environ | {"REFUND_DESK_HOME": folder, "DATABASE_URL": url}
        env["REFUND_DESK_SECRET_KEY"] = "a secret for this run alone, and long enough"
        try:
            # So that migrating sets no peak of its own.
            command = [sys.executable, "-m", "refunds.project", "check_accounts"]
            subprocess.run(command, env=env, check=True, capture_output=True)
            peaks = [run_once(env, url, count, planted, run) for run in ("First", "Second")]
        finally:
            server.release()
        assert provider.call_count("send") == 0
        return max(peaks)


def run_once(env, url, count, planted, run):
    started = time.monotonic()
    output = subprocess.check_output([sys.executable, "-c", SYNC_AND_TELL_PEAK], env=env, text=True)
    seconds, peak = time.monotonic() - started, int(output.split()[-2]) / 1024
    with psycopg.connect(url) as database:
        refunds, cases = database.execute(
            "SELECT (SELECT count(*) FROM refunds_providerrefund), count(*) FROM refunds_case"
        ).fetchone()
    print(f"| {refunds:,} | {run} | {cases:,} | {seconds:.1f} s | {peak:.0f} MB |", flush=True)
    assert (refunds, cases) == (count, planted)
    return peak


def main(small=1_000, large=10_000):
    print("| Refunds | Run of `sync` | Cases | Time | Memory |", "|---" * 5 + "|", sep="\n")
    small_peak, large_peak = measure(small), measure(large)
    ratio = f"{large_peak / small_peak:.2f} times (goal: {MOST_GROWTH})"
    print(f"| {large:,} against {small:,} | | | | {ratio} |")
    assert large_peak / small_peak <= MOST_GROWTH


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
