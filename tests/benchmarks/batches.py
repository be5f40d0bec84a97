"""Times a batch through its pages and jobs: python -m tests.benchmarks.batches [ROWS]

Each file gets a new database, and each stage a new process, whose peak memory is the stage's.
The XLSX file's desk has approval rules and limits. No payment is read and nothing is sent.
It needs Linux, for PostgreSQL's CPU time.
"""

import csv
import gc
import io
import os
import random
import string
import sys
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path
from xml.sax.saxutils import escape

import django
import psutil
from openpyxl import Workbook

from tests.benchmarks.rig import open_rig

MAX_RATIO = 12
MAX_MEGABYTES = 300
CONFIG = """
[signin]
require_second_factor = false
[accounts.us]
provider = "stripe"
api_key = "sk_test_never_used_us"
[accounts.eu]
provider = "stripe"
api_key = "sk_test_never_used_eu"
"""
# The file stays within the first limit, and passes the second about halfway through.
RULES_AND_LIMITS = """
[approval]
limits = [
    {{per = "requester", days = 1, currency = "USD", total = "50000000.00"}},
    {{per = "requester", days = 7, currency = "EUR", total = "{euros}.00"}},
    {{per = "customer", days = 30, count = 3}},
    {{per = "customer", days = 90, currency = "USD", total = "2000.00"}},
]
rules = [
    {{name = "Large", currency = "USD", over = "850.00", approvers = 2}},
    {{name = "Europe", accounts = ["eu"], approvers = 1, from = ["approver"]}},
]
"""
EUROS_A_ROW = 75
HEADER = "Reference,Account,Payment,Amount,Currency,Reason,Customer,Customer email,Order,Seat"
NAMES = ("Ada", "José", "Nguyễn", "O'Brien", "Müller", "Priya", "Kowalski", "Chen", "Smith, Jr.")
SYLLABLES = [start + vowel for start in "bdklmnrst" for vowel in "aeiou"]
REASONS = ("Concert cancelled", "Moved to 3 May, and the customer cannot come", 'Row "K" closed')


def rows(count):
    """One payment in ten has a second row. One in fifty is a travel agent's."""
    pick = random.Random(count)
    yield HEADER.split(",")
    for n in range(count):
        if not n or pick.random() > 0.1:
            payment = "pi_3" + "".join(pick.choices(string.ascii_letters + string.digits, k=23))
            account, currency = pick.choice([("us", "USD"), ("us", "USD"), ("eu", "EUR")])
            order, surname = f"{pick.randrange(10**9):09}", "".join(pick.sample(SYLLABLES, 3))
            is_agents = pick.random() < 0.02
            customer = "Sunway Tours" if is_agents else f"{pick.choice(NAMES)} {surname.title()}"
        amount, reason = pick.randrange(5_00, 900_00) / 100, pick.choice(REASONS)
        who = [customer, f"buyer.{order}@mail.example", f"SO-{order}", pick.randrange(1, 900)]
        yield [f"tour-{order}-{n}", account, payment, amount, currency, reason, *who]


def write_csv(path, count):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows(rows(count))


def write_xlsx(path, count):
    """With its text in a shared table, as Excel saves it and openpyxl does not."""
    strings, empty = {}, io.BytesIO()

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'
        return f'<c r="{place}"><v>{value:.17g}</v></c>'

    lines = "".join(
        f'<row r="{n}">{"".join(map(cell, (f"{c}{n}" for c in "ABCDEFGHIJ"), row))}</row>'
        for n, row in enumerate(rows(count), 1)
    )
    Workbook().save(empty)
    with zipfile.ZipFile(empty) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{lines}</sheetData></worksheet>"
    shared = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
    parts["xl/sharedStrings.xml"] = f"<sst>{shared}</sst>"
    link = '<Relationship Id="text" Type="/sharedStrings" Target="sharedStrings.xml"/>'
    links = "xl/_rels/workbook.xml.rels"
    parts[links] = parts[links].replace("</Relationships>", f"{link}</Relationships>")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in parts.items():
            book.writestr(name, content)


class Desk:
    """The stages, as a person and the worker's jobs take them."""

    def __init__(self, path, count):
        django.setup()
        from django.test import Client

        from refunds import jobs, models
        from refunds.project.schema import prepare_database

        prepare_database()
        self.path, self.count, self.models, self.jobs = path, count, models, jobs.all_jobs()
        self.requester, self.approver = (Client(headers={"Host": "localhost"}) for _ in range(2))
        for role in ("requester", "approver"):
            user, _ = models.User.objects.get_or_create(username=role, roles=[role])
            getattr(self, role).force_login(user)
        assert self.approver.get("/batches/").status_code == 200  # Loads the templates.
        self.upload, self.batch = models.BatchUpload.objects, models.Batch.objects.first()
        self.request_seconds = 0
        gc.freeze()  # As the worker does.
        gc.set_threshold(50_000)

    def post(self, person, address, job, **form):
        began = time.monotonic()
        assert person.post(address, form).status_code == 302
        self.request_seconds = time.monotonic() - began
        while self.jobs[job].is_due():
            self.jobs[job].function()

    def preview(self):
        with self.path.open("rb") as file:
            self.post(self.requester, "/batches/new/", "batch_uploads", file=file)
        found = self.upload.values_list("preview", flat=True).get()
        assert (found["new"], found["problems"][:3]) == (self.count, []), found["problems"][:3]

    def commit(self):
        pk = self.upload.values_list("pk", flat=True).get()
        self.post(self.requester, f"/batches/uploads/{pk}/confirm/", "batch_uploads")
        assert self.models.Batch.objects.get().refunds.count() == self.count

    def page(self):
        page = self.approver.get(f"/batches/{self.batch.pk}/")
        assert f"Approve {self.count:,}" in page.text

    def approve(self):
        self.post(self.approver, f"/batches/{self.batch.pk}/approve/", "batch_decisions")
        refunds = self.batch.refunds
        assert refunds.filter(approvals_given=1).count() == self.count
        assert refunds.filter(state="approved").count() > self.count / 2
        assert not refunds.filter(approvals_needed=1).exclude(state="approved").exists()

    def check_limits(self):
        euros = (round(row[3] * 100) for row in rows(self.count) if row[4] == "EUR")
        past = sum(total > self.count * EUROS_A_ROW * 100 for total in accumulate(euros))
        found = self.batch.refunds.filter(past_limits__icontains="for each requester").count()
        assert found == (past if self.path.suffix == ".xlsx" else 0)

    def results(self):
        reply = self.approver.get(f"/batches/{self.batch.pk}/results/?as={self.path.suffix[1:]}")
        with self.path.with_stem("results").open("w+b") as file:
            file.writelines(reply.streaming_content)
            if self.path.suffix == ".csv":
                file.seek(0)
                assert sum(b"still_owed" in line for line in file) == self.count + 1
            else:
                with zipfile.ZipFile(file).open("xl/worksheets/sheet1.xml") as sheet:
                    sheet.seek(-10_000, os.SEEK_END)
                    assert f'<row r="{self.count + 1}"'.encode() in sheet.read()


STAGES = {
    "preview": "Preview",
    "commit": "Commit",
    "page": "The approver's page",
    "approve": "Approve",
    "results": "Results download",
}
WITH_A_GOAL = ("preview", "commit", "approve")


@dataclass
class Figures:
    seconds: float
    cpu_seconds: float  # The desk's and PostgreSQL's.
    request_seconds: float
    megabytes: float


def run_stage(stage, path, count, environment):
    from django.db import connection

    os.environ.update(environment)
    desk = Desk(path, count)
    backend = psutil.Process(connection.connection.info.backend_pid)

    def clocks():
        return time.monotonic(), time.process_time() + sum(backend.cpu_times()[:2])

    before = clocks()
    getattr(desk, stage)()
    seconds, cpu = (now - then for now, then in zip(clocks(), before, strict=True))
    # Not getrusage, whose peak starts at that of the process that this one came from.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    if stage == "approve":
        desk.check_limits()
    return Figures(seconds, cpu, desk.request_seconds or seconds, int(peak) / 1024)


def set_up(rig, kind, count):
    home = rig.folder / f"batch_{kind}_{count}"
    home.mkdir(mode=0o700)
    approval = RULES_AND_LIMITS.format(euros=count * EUROS_A_ROW) if kind == "xlsx" else ""
    (home / "config.toml").write_text(CONFIG + approval)
    rig.sql(f"CREATE DATABASE {home.name}")
    {"csv": write_csv, "xlsx": write_xlsx}[kind](path := home / f"tour.{kind}", count)
    environment = {
        "REFUND_DESK_HOME": str(home),
        "DATABASE_URL": rig.url_of(home.name),
        "DJANGO_SETTINGS_MODULE": "refunds.project.settings",
    }
    return path, count, environment


def measure(rig, kind, count):
    arguments = set_up(rig, kind, count)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        found = {stage: processes.submit(run_stage, stage, *arguments).result() for stage in STAGES}
    rig.sql(f"DROP DATABASE {arguments[0].parent.name} WITH (FORCE)")
    return found


def main(count=100_000, *kinds):
    count, is_met = int(count), True
    print(
        f"| Batch | {count // 10:,} rows | {count:,} rows | Ratio | CPU, with PostgreSQL's "
        "| CPU ratio | Longest request | Peak memory | Goal |\n" + "|---" * 9 + "|"
    )
    with open_rig() as rig:
        for kind in kinds or ("csv", "xlsx"):
            smaller, larger = measure(rig, kind, count // 10), measure(rig, kind, count)
            for stage, label in STAGES.items():
                small, large, goal = smaller[stage], larger[stage], ""
                ratio = large.seconds / small.seconds
                if stage in WITH_A_GOAL:
                    fits = ratio <= MAX_RATIO and large.megabytes <= MAX_MEGABYTES
                    goal = f"{MAX_RATIO} times, {MAX_MEGABYTES} MB: {'met' if fits else 'missed'}"
                    is_met &= fits
                print(
                    f"| {label}, {kind.upper()} | {small.seconds:.2f} s | {large.seconds:.2f} s "
                    f"| {ratio:.1f} | {small.cpu_seconds:.2f} s, {large.cpu_seconds:.2f} s "
                    f"| {large.cpu_seconds / small.cpu_seconds:.1f} "
                    f"| {large.request_seconds:.1f} s | {large.megabytes:.0f} MB | {goal} |",
                    flush=True,
                )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
