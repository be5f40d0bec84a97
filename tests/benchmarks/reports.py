"""Time and memory of `import_report` at two sizes: python -m tests.benchmarks.reports [ROWS]

Every row is a refund, which is the costly kind. The desk already knows nine in ten of them.
"""

import hashlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psutil
import psycopg

from tests.benchmarks.rig import open_rig
from tests.reports import files

MAX_MEGABYTES = 300
MAX_RATIO = 12
START = datetime(2026, 3, 1, tzinfo=UTC)
CONFIG = '[accounts.stripe]\nprovider = "stripe"\napi_key = "sk_test_never_used"\n'

# One refund goes in by the product's own path. The rest are copies of it, under other ids.
SEED = """
from refunds import clock
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.money import Money
from refunds.services.observing import observe
seen = ObservedRefund(id="re", payment_id="pi", money=Money(10000, "USD"), status=Status.SUCCEEDED)
observe(account="stripe", source=Source.SWEEP, asked_at=clock.now(), refunds=[seen])
"""
NEW_ID = "lpad(n::text, 32, '0')::uuid"
VARYING = {
    "id": NEW_ID,
    "payment_id": NEW_ID,
    "provider_id": "provider_id || '_' || left(md5(n::text), 24)",
}


@dataclass
class Figures:
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_report(path, rows):
    with path.open("w") as file:
        print(files.STRIPE_HEADER, file=file)
        for n in range(1, rows + 1):
            name = hashlib.md5(str(n).encode()).hexdigest()[:24]
            at = START + timedelta(seconds=n)
            print(files.stripe_row(at, id=f"re_{name}", payment=f"pi_{name}"), file=file)


def copy_only_row(database, table, rows):
    columns = database.execute(f"SELECT * FROM {table}").description
    values = ", ".join(VARYING.get(column.name, f'"{column.name}"') for column in columns)
    database.execute(
        f"WITH one AS MATERIALIZED (SELECT * FROM {table}) INSERT INTO {table} "
        f"SELECT {values} FROM one, generate_series(1, {rows}) n WHERE mod(n, 10) > 0"
    )


def server_cpu_seconds(server):
    """With its children, both those that have ended and those that run."""
    time.sleep(2)  # A backend ends shortly after its client.
    return sum(server.cpu_times()[:4]) + sum(sum(c.cpu_times()[:2]) for c in server.children())


def measure(rig, rows):
    name = f"reports_{rows}"
    home = rig.folder / name
    home.mkdir(mode=0o700)
    (home / "config.toml").write_text(CONFIG)
    write_report(home / "report.csv", rows)
    rig.sql(f"CREATE DATABASE {name}")
    env = os.environ | {
        "REFUND_DESK_HOME": str(home),
        "DATABASE_URL": rig.url_of(name),
        "DJANGO_SETTINGS_MODULE": "refunds.project.settings",
    }
    desk = [sys.executable, "-m", "refunds.project"]
    subprocess.run([*desk, "verify"], env=env, check=True, capture_output=True)  # Migrates.
    seed = f"import django; django.setup(){SEED}"
    subprocess.run([sys.executable, "-c", seed], env=env, check=True)
    with psycopg.connect(rig.url_of(name), autocommit=True) as database:
        database.execute("SET session_replication_role = replica")  # No check of references.
        for table in ("refunds_payment", "refunds_providerrefund"):
            copy_only_row(database, table, rows)
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
        server = psutil.Process(database.info.backend_pid).parent()

    server_before, began = server_cpu_seconds(server), time.monotonic()
    command = [*desk, "import_report", "stripe", home / "report.csv"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    cpu = usage.ru_utime + usage.ru_stime + server_cpu_seconds(server) - server_before
    if status or f"{rows - rows // 10:,} matched, {rows // 10:,} unmatched" not in output:
        raise RuntimeError(output)
    rig.sql(f"DROP DATABASE {name} WITH (FORCE)")
    figures = Figures(seconds, cpu, usage.ru_maxrss / 1024)
    print(f"{rows:>9,} rows {seconds:6.1f} s {cpu:6.1f} s of CPU {figures.megabytes:4.0f} MB")
    return figures


def main(rows=1_000_000):
    with open_rig() as rig:
        small, large = measure(rig, rows // 10), measure(rig, rows)
    ratio = large.cpu_seconds / small.cpu_seconds
    print(
        f"Ten times the rows: {large.seconds / small.seconds:.1f}x the time, {ratio:.1f}x the CPU"
    )
    return 0 if large.megabytes < MAX_MEGABYTES and ratio <= MAX_RATIO else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
