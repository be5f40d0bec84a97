"""make bench. Name parts to run only those: make bench ARGS="peers size"."""

import os
import subprocess
import sys
import time

PARTS = {
    "peers": "beside_peers",
    "limit": "at_the_limit",
    **{name: name for name in ("killed", "idle", "startup", "reports", "batches")},
    **{name: name for name in ("open_items", "month", "size", "sync", "verify")},
}


def main(parts):
    if unknown := [part for part in parts if part not in PARTS]:
        sys.exit(f"There is no part {unknown[0]!r}. The parts are: {', '.join(PARTS)}.")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    failed = []
    for part in parts:
        print(f"\n## {part}\n", flush=True)
        began = time.monotonic()
        # Each in a process of its own, since some set Django up.
        if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{PARTS[part]}"]).returncode:
            failed.append(part)
        print(f"\nThis part took {time.monotonic() - began:.0f} s.", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


main(sys.argv[1:] or list(PARTS))
