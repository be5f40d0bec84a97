"""Runs the simulation long, on a PostgreSQL of its own: python -m tests.faults.soak."""

import argparse
import gc
import itertools
import logging
import os
import sys
import time
from collections import Counter

import django
from django.core.management import call_command
from django.db import connection


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000, help="at least this many")
    parser.add_argument("--seed", type=int, default=0, help="of the first episode")
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    logging.disable(logging.ERROR)  # The faults are meant.
    call_command("migrate", verbosity=0)
    connection.cursor().execute("SET synchronous_commit = off")
    from tests.faults.simulation.episode import STEPS, Broken, play

    gc.freeze()
    started, tally, broken = time.monotonic(), Counter(), []
    for seed in itertools.count(options.seed):
        try:
            tally.update(play(seed)[1])
        except Broken as error:
            broken.append(seed)
            print(error, flush=True)
        figures = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in tally.items())
        if tally["steps"] + len(broken) * STEPS >= options.steps:
            break
        if seed % 10 == 9:
            connection.cursor().execute("VACUUM")  # Each episode leaves its rows behind, dead.
            print(figures, file=sys.stderr, flush=True)
    print(figures)
    print(f"Seeds that broke a promise: {broken or 'none'}. {time.monotonic() - started:.0f} s.")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
