"""Imports beside a bare `csv` read with `COPY`: python -m tests.benchmarks.reports [ROWS]

Each import is the whole command, in one database that keeps all the earlier ones. Linux only.
"""

import csv
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import psutil
import psycopg

from refunds.simulator import Simulator
from tests.benchmarks import report_files as files
from tests.benchmarks.rig import open_rig

GOAL_ROWS = 1_000_000
MAX_SECONDS, MAX_RATIO, MAX_MEGABYTES = 30, 5, 300
ACCOUNTS = {
    **dict.fromkeys(("refunds", "mix", "workbook", "upload"), "stripe"),
    **{"adyen": "adyen", "settlement": "paypal", "activity": "paypal"},
}
# getrusage would count this process too, from before the fork.
RUN_AND_TELL_PEAK = """
import atexit, runpy
atexit.register(lambda: print(*(l for l in open("/proc/self/status") if "VmHWM" in l), end=""))
runpy.run_module("refunds.project", run_name="__main__")
"""

# The refunds that the desk knows are copies of one that went in by the product's own path.
OWN_ID = "CASE WHEN known.key <> '' THEN known.id END"
SHARED = {"id": "known.id", "payment_id": "known.id", "account_id": "known.account"}
SHARED |= {"amount_minor": "known.minor", "currency": "known.currency"}
COPIES = {
    "refunds_payment": {"provider_id": "known.payment"},
    "refunds_refund": dict.fromkeys(("reference", "folded_reference", "key"), "known.key")
    | {"provider_refund_id": "known.name", "payment_reference": "known.payment"},
    "refunds_providerrefund": {"provider_id": "known.name", "marker": "known.key"}
    | {"refund_id": OWN_ID, "is_booked": "known.key = ''", "is_recent": "false"}
    | {"announced_state": "CASE known.key WHEN '' THEN 'succeeded' ELSE '' END"}
    | dict.fromkeys(("created_at", "changed_at"), "known.at"),
}
KNOWN = """CREATE TEMPORARY TABLE known (
    id uuid, account text, at timestamptz, name text, payment text, minor bigint, currency text,
    key text)"""


@dataclass
class Figures:
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: float = 0


class Bench:
    def __init__(self, folder, url, simulator):
        self.folder, self._ids = folder, count(1)
        self.database = psycopg.connect(url, autocommit=True)
        self.server = psutil.Process(self.database.info.backend_pid).parent()
        (home := folder / "home").mkdir(mode=0o700, exist_ok=True)
        lines = []
        for name, provider in ACCOUNTS.items():
            section = simulator.provider(provider, name).account_config()
            section |= {"merchant_account": "Shop"} if provider == "adyen" else {}
            lines += [f"[accounts.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in section.items())]
        (home / "config.toml").write_text("\n".join(lines))
        os.environ.update(REFUND_DESK_HOME=str(home), DATABASE_URL=url)
        os.environ["DJANGO_SETTINGS_MODULE"] = "refunds.project.settings"

    def set_up(self):
        import django

        django.setup()
        from refunds.project.schema import prepare_database

        prepare_database()
        add_first_refund()
        self.database.execute("UPDATE refunds_account SET created_at = %s", [files.START])

    def command(self, *arguments):
        command = [sys.executable, "-c", RUN_AND_TELL_PEAK, *arguments]
        return subprocess.check_output(command, text=True)

    def prepare(self, account, layout, rows, *, refunds, suffix=".csv"):
        """Writes the file, and gives it with the counts that its import must show."""
        path, execute = self.folder / f"{account}{suffix}", self.database.execute
        counts = {"matched": 0, "unmatched": 0, "not a refund": 0}

        def noted(copy):
            for each in files.transactions(account, rows, refunds=refunds):
                fate = "matched" if each.is_known else "unmatched"
                counts[fate if each.is_refund else "not a refund"] += 1
                if each.is_known:
                    copy.write_row((f"{next(self._ids):032x}", account, *each[:5], each.key))
                yield each

        execute(KNOWN)
        with self.database.cursor().copy("COPY known FROM STDIN") as copy:
            files.write(path, layout(noted(copy)))
        execute("SET session_replication_role = replica")  # No check of references.
        for table, changes in COPIES.items():
            columns = execute(f"SELECT * FROM {table} LIMIT 0").description
            values = [(SHARED | changes).get(each.name, f'one."{each.name}"') for each in columns]
            only_own = "WHERE known.key <> ''" if table == "refunds_refund" else ""
            execute(
                f"WITH one AS MATERIALIZED (SELECT * FROM {table} ORDER BY id DESC LIMIT 1) "
                f"INSERT INTO {table} SELECT {', '.join(values)} FROM one, known {only_own}"
            )
        execute("RESET session_replication_role; DROP TABLE known")
        execute(f"VACUUM ANALYZE {', '.join(COPIES)}")
        execute("CHECKPOINT")
        return path, counts

    @contextmanager
    def timed(self):
        """CPU time is that of this process, its children and PostgreSQL."""

        def cpu():
            running = sum(sum(each.cpu_times()[:2]) for each in self.server.children())
            return sum(os.times()[:4]) + sum(self.server.cpu_times()[:4]) + running

        figures, cpu_before, began = Figures(), cpu(), time.monotonic()
        yield figures
        figures.seconds = time.monotonic() - began
        time.sleep(0.5)  # A backend ends shortly after its client.
        figures.cpu_seconds = cpu() - cpu_before

    def bare(self, path):
        """Every cell as text, into a table with no index."""
        with self.timed() as figures, path.open(newline="") as file:
            reader = csv.reader(file)
            width = len(next(reader))
            columns = ", ".join(f"c{number} text" for number in range(width))
            self.database.execute(f"CREATE TABLE bare ({columns})")
            with self.database.cursor().copy("COPY bare FROM STDIN") as copy:
                for row in reader:
                    if len(row) == width:
                        copy.write_row(row)
        self.database.execute("DROP TABLE bare")
        return figures

    def imported(self, account, path, counts, *, is_new=True):
        with self.timed() as figures:
            output = self.command("import_report", account, path)
        figures.megabytes = int(output.split()[-2]) / 1024
        refunds = counts["matched"] + counts["unmatched"]
        assert ", ".join(f"{n:,} {fate}" for fate, n in counts.items()) in output, output
        assert f" {refunds * is_new:,} of the {refunds:,} refund rows are new" in output, output
        return figures


def add_first_refund():
    from refunds.domain.evidence import ObservedRefund, Source, Status
    from refunds.domain.intent import make_intent
    from refunds.domain.money import Money
    from refunds.models import User
    from refunds.services.approving import add_approval
    from refunds.services.requesting import add_intents
    from refunds.store import evidence
    from refunds.store.commit import commit

    shop = User.objects.create(username="shop", roles=["requester"])
    ana = User.objects.create(username="ana", roles=["approver", "operator"])
    money, payment = Money(100_00, "USD"), "pi_000000000000000000000001"
    intent = make_intent(
        reference="order-1", payment=payment, account="refunds", money=money, reason="Returned"
    )

    def step(unit):
        [added] = add_intents(unit, [intent], actor=shop)
        add_approval(unit, added.refund, actor=ana, note="", seen=())
        terms = {"marker": added.refund.key, "money": money, "status": Status.SUCCEEDED}
        seen = ObservedRefund(id="re", payment_id=payment, **terms)
        evidence.take(unit, "refunds", [seen], evidence.Origin(Source.SWEEP, unit.now))

    commit(step)


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_import(name, rows, figures, bare=None):
    ratio = figures.seconds / bare.seconds if bare else 0
    checks = {
        f"{MAX_SECONDS} s": figures.seconds <= MAX_SECONDS,
        f"{MAX_RATIO} times": ratio <= MAX_RATIO,
        f"{MAX_MEGABYTES} MB": figures.megabytes < MAX_MEGABYTES,
    }
    goal = ", ".join(f"{limit} {'met' if met else 'MISSED'}" for limit, met in checks.items())
    print_row(
        *(name, f"{rows:,}", f"{figures.seconds:.1f} s", f"{figures.cpu_seconds:.1f} s"),
        *((f"{bare.seconds:.1f} s", f"{ratio:.1f}") if bare else ("", "")),
        *(f"{figures.megabytes:.0f} MB", goal if rows == GOAL_ROWS else ""),
    )


def time_imports(bench, rows):
    print_row("Import", "Rows", "Time", "CPU", "Bare `csv` and `COPY`", "Ratio", "Memory", "Goal")
    print("|---" * 8 + "|")
    for account, name, share in (("refunds", "every row", 1), ("mix", "one row in 20", 0.05)):
        path, counts = bench.prepare(account, files.stripe, rows, refunds=share)
        bare, first = bench.bare(path), bench.imported(account, path, counts)
        print_import(f"Stripe, {name} a refund", rows, first, bare)
        if share == 1:
            again = bench.imported(account, path, counts, is_new=False)
            print_import("The same file again", rows, again, bare)
    for account, name, layout, suffix in (
        ("adyen", "Adyen with fees to book", files.adyen, ".csv"),
        ("settlement", "PayPal settlement report", files.paypal_settlement, ".csv"),
        ("activity", "PayPal activity download", files.paypal_activity, ".csv"),
        ("workbook", "Stripe as XLSX", files.stripe, ".xlsx"),
    ):
        path, counts = bench.prepare(account, layout, rows // 10, refunds=0.05, suffix=suffix)
        bare = bench.bare(path) if suffix == ".csv" else None
        figures = bench.imported(account, path, counts)
        print_import(f"{name}, one row in 20 a refund", rows // 10, figures, bare)


def time_pages(bench, rows):
    from django.conf import settings
    from django.test import Client

    from reconciliation import tasks
    from reconciliation.models import Report
    from refunds.models import User

    settings.SECOND_FACTOR_REQUIRED = False
    browser = Client(headers={"Host": "localhost"})
    browser.force_login(User.objects.get(username="ana"))
    path, counts = bench.prepare("upload", files.stripe, rows, refunds=1)
    browser.get("/reports/new/")  # Loads the pages' code.

    def timed(name, call):
        began = time.monotonic()
        result = call()
        print_row(name, f"{(time.monotonic() - began) * 1000:,.0f} ms")
        return result

    def work():
        while Report.objects.filter(finished_at=None).exists():
            tasks.import_waiting()

    print()
    print_row(f"An uploaded report of {rows:,} refunds", "Time")
    print("|---|---|")
    with path.open("rb") as file:
        form = {"account": "upload", "file": file}
        page = timed("Upload", lambda: browser.post("/reports/new/", form)).url
    timed("The worker's import", work)
    for name, address, shown in (
        ("The list of reports", "/reports/", path.name),
        ("Its page, with the differences", page, f"{counts['unmatched']:,}"),
        ("The last of the differences", f"{page}?after={rows - 200}", "re_"),
        ("Its matched rows", f"{page}?rows=matched", "re_"),
    ):
        assert shown in timed(name, lambda address=address: browser.get(address)).text
    download = timed("Download its rows", lambda: browser.get(f"{page}rows.csv").getvalue())
    assert download.count(b"\n") == rows + 1


def main(rows=GOAL_ROWS):
    with open_rig() as rig, Simulator() as simulator:
        rig.sql("CREATE DATABASE reports")
        bench = Bench(rig.folder, rig.url_of("reports"), simulator)
        bench.set_up()
        time_imports(bench, rows)
        time_pages(bench, rows // 10)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
