"""Runs the simulation long, on a PostgreSQL of its own: python -m tests.faults.soak."""

import argparse
import gc
import logging
import math
import multiprocessing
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
    parser.add_argument("--processes", type=int, default=min(os.cpu_count() or 1, 8))
    options = parser.parse_args()
    set_up()
    from tests.faults.simulation.episode import STEPS

    seeds = range(options.seed, options.seed + math.ceil(options.steps / STEPS))
    started, tally, broken = time.monotonic(), Counter(), []
    with _pool(min(options.processes, len(seeds))) as pool:
        for seed, (counts, failure) in zip(seeds, pool.imap(_play, seeds), strict=True):
            tally.update(counts)
            if failure:
                broken.append(seed)
                print(failure, flush=True)
            if tally["steps"] >= options.steps:
                break
            print(f"{tally['steps']:,} steps", end="\r", file=sys.stderr, flush=True)
    print(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in tally.items()))
    print(f"Seeds that broke a promise: {broken or 'none'}. {time.monotonic() - started:.0f} s.")
    return bool(broken)


def set_up():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    logging.disable(logging.ERROR)  # The faults are meant.
    call_command("migrate", verbosity=0)


def _pool(size):
    """Each process gets its own copy of the database."""
    forking = multiprocessing.get_context("fork")
    names, template = forking.SimpleQueue(), connection.settings_dict["NAME"]
    for number in range(size):
        connection.cursor().execute(f"CREATE DATABASE soak_{number} TEMPLATE {template}")
        names.put(f"soak_{number}")
    connection.close()
    gc.freeze()
    return forking.Pool(size, lambda: connection.settings_dict.update(NAME=names.get()))


def _play(seed):
    from tests.faults.simulation.episode import Broken, play

    if seed % 10 == 0:
        connection.cursor().execute("VACUUM")  # Each episode leaves its rows behind, dead.
    try:
        return play(seed)[1], ""
    except Broken as failure:
        return {}, str(failure)


if __name__ == "__main__":
    sys.exit(main())
