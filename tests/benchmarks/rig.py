"""One PostgreSQL with fsync on, one simulator process, and a fresh database for each trial."""

import itertools
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg

from refunds.project.postgres import embedded, supervisor
from refunds.simulator import simulator_process

NO_LIMIT = 1_000_000


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self._numbers = itertools.count()
        self._host = embedded.server_in(folder).attach()

    def url_of(self, database):
        return f"postgresql://{supervisor.USER}@/{database}?host={quote(self._host, safe='')}"

    def sql(self, statement, database=embedded.DATABASE):
        with psycopg.connect(self.url_of(database), autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def trial(self, contender, *, accounts=("stripe",), **settings):
        name = f"trial_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        with simulator_process() as simulator, ExitStack() as processes:
            providers = {account: simulator.provider("stripe", account) for account in accounts}
            yield Trial(self, name, contender, providers, settings, processes)
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def open_rig():
    with tempfile.TemporaryDirectory(prefix="desk-bench-") as folder:
        try:
            yield Rig(Path(folder))
        finally:
            embedded.server_in(Path(folder)).release()


class Trial:
    def __init__(self, rig, database, contender, providers, settings, processes):
        self.rig, self.database, self.providers = rig, database, providers
        self.provider = providers["stripe"]
        self.home = rig.folder / database
        self.home.mkdir(mode=0o700)
        lines = []
        for name, provider in providers.items():
            section = {**provider.account_config(), "requests_per_second": NO_LIMIT, **settings}
            lines += [f"[accounts.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in section.items())]
        (self.home / "config.toml").write_text("\n".join(lines))
        self.env = os.environ | {
            "REFUND_DESK_HOME": str(self.home),
            "REFUND_DESK_SECRET_KEY": secrets.token_hex(32),
            "DATABASE_URL": rig.url_of(database),
            "PROVIDER_URL": self.provider.account_config()["base_url"],
            "PROVIDER_KEY": self.provider.account_config()["api_key"],
        }
        self._module = f"tests.benchmarks.contenders.{contender}"
        self._processes = processes
        self._driver = self.start(self._module)
        self.ask("set_up")

    def start(self, *arguments, **variables):
        with (self.home / "log").open("a") as log:
            process = psutil.Popen(
                [sys.executable, "-m", *arguments],
                env=self.env | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self._processes.callback(kill, process)
        return process

    def start_worker(self):
        return self.start(self._module, "work")

    def ask(self, *call):
        print(json.dumps(call), file=self._driver.stdin, flush=True)
        for line in self._driver.stdout:
            if line.startswith("= "):
                return json.loads(line[2:])
        raise RuntimeError((self.home / "log").read_text())

    def backlog(self, count, *account):
        """Approved refunds of $10, each of a payment of its own."""
        provider = self.providers[account[0]] if account else self.provider
        payments = provider.add_payments(count, 100_00, "USD")
        self.ask("want", payments, *account)
        self.ask("release", payments)
        self.rig.sql("ANALYZE; CHECKPOINT", self.database)
        return payments

    def wait_until_done(self, *, but=0, patience=60):
        """Gives how many are left: at most `but`, unless `patience` seconds brought no progress."""
        left, moved_at = None, time.monotonic()
        while (now_left := self.ask("unfinished")) > but and time.monotonic() - moved_at < patience:
            if now_left != left:
                left, moved_at = now_left, time.monotonic()
            time.sleep(0.5)
        return now_left

    def wait_for_sends(self, count):
        give_up_at = time.monotonic() + 600
        while self.provider.call_count("send") < count:
            if time.monotonic() > give_up_at:
                raise RuntimeError((self.home / "log").read_text())
            time.sleep(0.1)


def family(process):
    return [process, *process.children(recursive=True)]


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in family(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def cpu_seconds(process):
    return sum(sum(member.cpu_times()[:2]) for member in family(process))


def steady_rate(times):
    """Events a second, leaving out the first tenth, while the worker warms up."""
    steady = times[len(times) // 10 :]
    return (len(steady) - 1) / (steady[-1] - steady[0])


def print_table(header, rows):
    print("|".join(["", *header, ""]), "|---" * len(header) + "|", sep="\n")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
