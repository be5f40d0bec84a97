"""Each kind of command from start to exit, beside an empty Django project's.

Both run from cached bytecode, as installed programs do. PostgreSQL is already running.
"""

import statistics
import subprocess
import sys
import time

from tests.benchmarks.rig import open_rig

ROUNDS = 5
GOAL = 2
ON_POSTGRESQL = """
import os, dj_database_url
from empty.settings import *
DATABASES = {"default": dj_database_url.parse(os.environ["DATABASE_URL"])}
"""
# Each command, and what it prints if it did its work.
EMPTY = {
    "--help": "Available subcommands",
    "check": "no issues",
    "showmigrations sessions --settings empty.on_postgresql": "[X] 0001_initial",
}
DESK = {
    "--help": "rotate_secret",
    "import_report --help": "usage: refund-desk import_report",
    "add_token shop": "rd_",
    "verify": "promises hold",
}


def seconds_to_run(trial, *arguments, prints=""):
    started_at = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=trial.env, capture_output=True, text=True
    )
    seconds = time.perf_counter() - started_at
    if done.returncode or prints not in done.stdout:
        raise RuntimeError(f"{arguments}: {done.stdout}{done.stderr}")
    return seconds


def seconds_to_first_send(trial):
    trial.backlog(5)
    sent = trial.provider.call_count("send")
    started_at = time.time()
    worker = trial.start("refunds.project", "worker")
    trial.wait_for_sends(sent + 5)
    worker.terminate()
    if worker.wait(60) or trial.ask("unfinished"):
        raise RuntimeError((trial.home / "log").read_text())
    return trial.provider.call_times("send")[sent] - started_at


def measure(trial):
    """The median seconds of the empty project's commands, and of the desk's."""
    trial.env.pop("PYTHONDONTWRITEBYTECODE", None)
    trial.env["PYTHONPYCACHEPREFIX"] = str(trial.home / "bytecode")
    config = trial.home / "config.toml"
    config.write_text(f'time_zone = "America/Chicago"\n{config.read_text()}')
    seconds_to_run(trial, "-m", "django", "startproject", "empty", trial.home)
    (trial.home / "empty" / "on_postgresql.py").write_text(ON_POSTGRESQL)
    empty, desk = [trial.home / "manage.py"], ["-m", "refunds.project"]
    seconds_to_run(trial, *desk, "add_user", "shop", "--service", "--role", "requester")

    def run_each(program, commands):
        return {
            command: seconds_to_run(trial, *program, *command.split(), prints=prints)
            for command, prints in commands.items()
        }

    # In turns, so that a slow moment of the machine is shared out. The first fills the cache.
    _, *rounds = (
        (run_each(empty, EMPTY), run_each(desk, DESK) | {"worker": seconds_to_first_send(trial)})
        for _ in range(ROUNDS + 1)
    )
    return [
        {command: statistics.median(each[command] for each in side) for command in side[0]}
        for side in zip(*rounds, strict=True)
    ]


def main():
    with open_rig() as rig, rig.trial("desk") as trial:
        empty, desk = measure(trial)
    empty_help, check, on_postgresql = empty.values()
    print(
        f"An empty project: `--help` {empty_help:.2f} s, `check` {check:.2f} s, "
        f"`showmigrations` on PostgreSQL {on_postgresql:.2f} s.\n"
    )
    print("| Command | Seconds | Times `--help` or `check` | Goal | Times `showmigrations` |")
    print("|---|---|---|---|---|")
    for command, seconds in desk.items():
        is_help = command.endswith("--help")
        cells = [
            "`worker`, to its first send" if command == "worker" else f"`{command}`",
            f"{seconds:.2f}",
            f"{seconds / (empty_help if is_help else check):.1f}",
            str(GOAL),
            "" if is_help else f"{seconds / on_postgresql:.1f}",
        ]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
