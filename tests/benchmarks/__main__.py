"""make bench. Name parts to run only those: peers, limit, size."""

import os
import subprocess
import sys

from tests.benchmarks import at_the_limit, beside_peers
from tests.benchmarks.rig import open_rig


def print_table(header, rows):
    print("", "|".join(["", *header, ""]), "|---" * len(header) + "|", sep="\n")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def main(parts):
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    with open_rig() as rig:
        if "peers" in parts:
            print_table(["", *beside_peers.CONTENDERS.values()], beside_peers.measure(rig))
        if "limit" in parts:
            print_table(["Refund Desk", ""], at_the_limit.measure(rig))
    if "size" in parts:  # In a process of its own, since it sets Django up.
        subprocess.run([sys.executable, "-m", "tests.benchmarks.size"], check=True)


main(sys.argv[1:] or ["peers", "limit", "size"])
