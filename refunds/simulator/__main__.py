"""Runs the simulator in a process of its own, and prints the address of its control API."""

import argparse
import signal
import sys
from contextlib import suppress

from refunds.simulator import Simulator


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m refunds.simulator", description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--until-input-ends", action="store_true", help="stop when standard input closes"
    )
    options = parser.parse_args()
    try:
        simulator = Simulator(seed=options.seed, port=options.port)
    except (OSError, OverflowError) as error:
        sys.exit(f"The simulator cannot listen on port {options.port}: {error}")
    with simulator, suppress(KeyboardInterrupt):
        print(simulator.url, flush=True)
        if options.until_input_ends:
            sys.stdin.read()
        else:
            signal.pause()


if __name__ == "__main__":
    main()
