"""Writes what the desk did in fixed episodes, to compare two commits with `diff`.

python -m tests.faults.trace --seeds 50 FILE
"""

import argparse
import re
import sys
from pathlib import Path

from tests.faults.soak import set_up

STEPS = 150
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, help="how many, from 0")
    parser.add_argument("file", type=Path, metavar="FILE")
    options = parser.parse_args()
    set_up()
    from django.db import connection

    from tests.faults.simulation.episode import Broken

    broken = []
    with options.file.open("w") as file:
        for seed in range(options.seeds):
            if seed % 10 == 0:
                connection.cursor().execute("VACUUM")  # Each episode leaves its rows behind, dead.
            try:
                file.write(trace_of(seed))
            except Broken as failure:
                broken.append(seed)
                file.write(f"seed {seed}: broke a promise\n")
                print(f"Seed {seed}: {failure.__cause__!r}", file=sys.stderr)
    print(f"Wrote {options.file}. Seeds that broke a promise: {broken or 'none'}.")
    return bool(broken)


def trace_of(seed):
    """Tasks do not stop at their own commits, so code that only regroups those traces the same."""
    from tests.faults.simulation.episode import play

    lines = []
    play(seed, steps=STEPS, stops_at_commits=False, at_the_end=lambda w: lines.extend(_lines(w)))
    return "".join(f"seed {seed}: {_UUID.sub('UUID', line).rstrip()}\n" for line in lines)


def _lines(world):
    yield f"{world.can.label}, {'honest' if world.is_honest else 'dishonest'}"
    for call in world.provider.requests():
        body = " ".join(call.body.decode().split()) if call.kind == "send" else ""
        parts = call.kind, call.method, call.path, call.payment_id, call.key, call.fault, body
        yield f"call {call.at:%m-%d %H:%M} {' '.join(filter(None, parts))}"
    for made in world.provider.all_refunds():
        money = f"{made.amount_minor} {made.currency}"
        yield f"made {made.id} of {made.payment_id}: {money} {made.status} {made.marker}"
    for row in world.rows:
        yield (
            f"refund {row.reference} {row.key}: {row.amount} {row.state}, "
            f"{'held' if row.hold else 'not held'}, {len(row.approvers)} approval(s), "
            f"{row.attempts} attempt(s), cases {sorted(row.cases)}, journal {row.journal}"
        )


if __name__ == "__main__":
    sys.exit(main())
