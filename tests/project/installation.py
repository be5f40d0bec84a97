"""Runs the real command line in a home of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil
from django.conf import settings

PATIENCE_SECONDS = 90


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def family_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def forks_of(process):
    """Its family without the embedded database, which other processes may share."""
    forks = []
    with suppress(psutil.NoSuchProcess):
        for child in family_of(process) if process.poll() is None else ():
            with suppress(psutil.NoSuchProcess):
                forks += [child] if child.cmdline() == process.args else []
    return forks


class Installation:
    def __init__(self, home, **variables):
        self.home = home
        self.env = {**os.environ, "REFUND_DESK_HOME": str(home), **variables}
        if "DATABASE_URL" in variables and "REFUND_DESK_SECRET_KEY" not in variables:
            self.env["REFUND_DESK_SECRET_KEY"] = settings.SECRET_KEY  # What the tests sign with.
        self._started = []

    def configure(self, text):
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(text)

    def configure_stripe(self, provider, top="", **changes):
        section = {**provider.account_config(), "requests_per_second": 1000, **changes}
        lines = (f"{key} = {json.dumps(value)}" for key, value in section.items())
        self.configure("\n".join([top, "[accounts.stripe]", *lines]))

    def python(self, *arguments):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=self.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def run(self, *arguments):
        done = self.python("-m", "refunds.project", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refusal(self, *arguments):
        done = self.python("-m", "refunds.project", *arguments)
        assert done.returncode == 1, done.stdout + done.stderr
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr

    def start_python(self, *arguments):
        log = self.home.parent / f"{self.home.name}-{len(self._started)}.log"
        with log.open("w") as stderr:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
            )
        process.log = log
        self._started.append(process)
        return process

    def start(self, *arguments):
        return self.start_python("-m", "refunds.project", *arguments)

    def serve(self, *arguments):
        return self.start("serve", "--port=0", "--web-processes=1", *arguments)

    def close(self):
        forks = [fork for process in self._started for fork in forks_of(process)]
        for process in self._started:
            process.kill()
            process.wait()
            process.stdout.close()
            with suppress(BrokenPipeError):
                process.stdin.close()
        for fork in forks:  # They would end only a moment after their parent, or never if frozen.
            with suppress(psutil.NoSuchProcess):
                fork.kill()
            with suppress(ProcessLookupError):  # If it led a group, it may have forked since.
                os.killpg(fork.pid, signal.SIGKILL)
        eventually(lambda: not any(map(is_running, forks)))


def address_of(server):
    """Waits until `serve` answers, and returns where."""
    for line in server.stdout:
        if found := re.search(r"http://127\.0\.0\.1:\d+", line):
            assert httpx.get(f"{found[0]}/healthz", timeout=PATIENCE_SECONDS).status_code == 200
            return found[0]
    raise AssertionError(server.log.read_text())
