"""The books' pages, the close and the exports, for a month of 2,000 refunds and one of 200,000.

`month_data` describes the month. The worker's jobs have run, as on a live desk. Each export runs in
a new process, two at a time, and its memory is the most that this process held.
"""

import io
import logging
import multiprocessing
import os
import re
import sys
import tempfile
import threading
import time
import zipfile
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.core.management import call_command
from django.db import connection, connections
from django.test import Client

from tests.benchmarks import month_data
from tests.benchmarks.copies import scratch_desk
from tests.benchmarks.two_sizes import compare, two_databases

SECOND = timedelta(seconds=1)
REFERENCE = re.compile(rb"copy-([0-9]+)")
RUNNING = {}  # What the forked processes need.


class Books:
    def __init__(self, operator):
        self.operator, self.month = operator, month_data.last_month()
        self.days = {"first_day": self.month.first_day, "last_day": self.month.last_day}
        self.close = f"/close/stripe/{self.month.first_day:%Y-%m}/"
        self.browser = Client(headers={"Host": "localhost"})
        self.browser.force_login(operator)

    def get(self, path, **more):
        return self.browser.get(path, self.days | more)

    def post(self, path, **fields):
        return self.browser.post(path, self.days | fields)


def pages(books):
    from django.db.models import F

    from refunds.models import Refund

    def overview_after_a_change():
        Refund.objects.filter(pk=f"{7:032x}").update(state_since=F("state_since") + SECOND)
        return books.get("/overview/")

    return {
        "Month close, open": partial(books.browser.get, books.close),
        "Overview, the month": partial(books.get, "/overview/"),
        "Overview, 20 days": partial(books.get, "/overview/", first_day=books.month.days[-20]),
        "Overview, twelve months": partial(books.browser.get, "/overview/"),
        "Journal": partial(books.get, "/journal/"),
        "Export the journal": partial(books.get, "/journal/export/"),
        "Audit": partial(books.get, "/audit/"),
        "Refunds by payout": partial(books.get, "/journal/payouts/"),
        "Overview, with a day changed since the job ran": overview_after_a_change,
    }


def close_month(books, size):
    """Seconds to update the figures and to close, and the longest commit made meanwhile."""
    from reconciliation.close.figures import Figures
    from reconciliation.models import MonthClose
    from refunds.store.commit import commit

    database, waits, done = connections["default"], [], threading.Event()

    def commit_meanwhile():
        connections["default"] = database.copy()
        commit(lambda unit: None)
        while not done.wait(0.005):
            waits.append(seconds(partial(commit, lambda unit: None)))
        connection.close()

    updating = seconds(partial(books.post, f"{books.close}update/"))
    seen = seen_on(books.browser.get(books.close))
    (other := threading.Thread(target=commit_meanwhile)).start()
    closing_time = seconds(partial(books.post, f"{books.close}close/", seen=seen))
    done.set()
    other.join()
    figures = Figures.model_validate(MonthClose.objects.get().figures)
    assert figures.ties_out and figures.difference_count == size // 200
    assert sum(day.succeeded + day.failed for day in figures.days) == size
    return updating, closing_time, max(waits)


def seconds(call):
    began = time.monotonic()
    call()
    return time.monotonic() - began


def to_ledger(books, name, **fields):
    """A warning needs another press, and an export that ends meanwhile brings a new one."""
    for _ in range(5):
        if (reply := books.post("/journal/export/", format=name, **fields)).streaming:
            break
        fields["seen"] = seen_on(reply)
    return reply


def seen_on(page):
    return page.text.partition('name="seen" value="')[2].partition('"')[0]


def by_command(books, path):
    logging.disable(logging.WARNING)  # A command rightly takes the large database for a copy.
    month = f"{books.month.first_day:%Y-%m}"
    quiet = {"stdout": io.StringIO(), "stderr": io.StringIO()}
    call_command("export_journal", path, "--month", month, "--format", "csv", **quiet)


def exports(books):
    """Each with how many of the month's references it must name, in 100."""
    return {
        "Refunds, XLSX": (partial(books.get, "/audit/refunds/", **{"as": "xlsx"}), 100),
        "Refunds, CSV": (partial(books.get, "/audit/refunds/"), 100),
        **{
            f"Ledger, {name}": (partial(to_ledger, books, name), 100)
            for name in ("xero", "quickbooks", "netsuite", "beancount")
        },
        "Journal, CSV": (partial(books.get, "/journal/entries.csv"), 100),
        "Journal, CSV, by command": (None, 100),
        "Payouts, CSV": (partial(books.get, "/journal/payouts.csv"), 97.5),
        "Ledger, xero, by day": (partial(to_ledger, books, "xero", summary="on"), 0),
        "Evidence pack of 50": (partial(books.post, "/audit/", size=50, seed="x"), 0),
    }


def run_export(job):
    """Seconds to the first byte and to the last, and megabytes."""
    name, which = job
    books, size = RUNNING["books"], RUNNING["sizes"][which]
    connections["default"] = RUNNING["databases"][which].copy()
    ask, share = exports(books)[name]
    with tempfile.TemporaryDirectory() as folder, closing(connection):
        path, began, first = Path(folder, "export"), time.monotonic(), None
        if ask:
            with path.open("wb") as file:
                for chunk in ask().streaming_content:
                    file.write(chunk)
                    # A zip's first header or a line of headings is no sign of progress.
                    first = first or (file.tell() > 2000 and time.monotonic())
        else:
            by_command(books, path)
        ended = time.monotonic()
        peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
        named = len(references_in(path))
        assert named == size * share // 100 if share else path.stat().st_size, (name, named)
    return (first or ended) - began, ended - began, peak


def references_in(path):
    if not zipfile.is_zipfile(path):
        return set(REFERENCE.findall(path.read_bytes()))
    with zipfile.ZipFile(path) as archive:
        return {
            each for name in archive.namelist() for each in REFERENCE.findall(archive.read(name))
        }


def print_exports(books, sizes, databases):
    RUNNING.update(books=books, sizes=sizes, databases=databases)
    for database in databases:
        database.close()
    print(
        f"\n| Export | First byte, last byte and memory at {sizes[0]:,} | At {sizes[1]:,} ", end=""
    )
    print("| Memory ratio | Goal |\n" + "|---" * 5 + "|", flush=True)
    names = [name for name in exports(books) if os.environ.get("ONLY", "") in name]
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        results = pool.imap(run_export, [(name, which) for name in names for which in (0, 1)])
        for name in names:
            small, large = next(results), next(results)
            cells = ("{:.1f} s, {:.1f} s, {:.0f} MB".format(*each) for each in (small, large))
            print(f"| {name} | {' | '.join(cells)} | {large[2] / small[2]:.2f} | 1 |", flush=True)


def main(small=2_000, large=200_000):
    with scratch_desk() as desk:
        from reconciliation.close.closing import keep_large_months

        sizes, began = (small, large), time.monotonic()
        fill = partial(month_data.fill, desk.sent(), desk.sent("900.00"))
        books = Books(desk.cast.operator)
        databases = two_databases(
            partial(fill, range(1, small + 1)), partial(fill, range(small + 1, large + 1))
        )
        keep_large_months()
        print(f"Built in {time.monotonic() - began:.0f} s.")
        compare(pages(books), sizes, databases, goal=2, rounds=7)
        times = []
        for database, size in zip(databases, sizes, strict=True):
            connections["default"] = database
            times.append(close_month(books, size))
        closed = {"Month close, closed": partial(books.browser.get, books.close)}
        compare(closed, sizes, databases, goal=2, rounds=7)
        print(f"\n| | At {small:,} | At {large:,} |\n|---|---|---|")
        names = ("Update the figures", "Close the month", "The longest commit while it closes")
        for name, *each in zip(names, *times, strict=True):
            print(f"| {name} | {each[0]:.3f} s | {each[1]:.3f} s |")
        print_exports(books, sizes, databases)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
