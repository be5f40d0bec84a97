"""Each module is a program. `work` runs its worker; with no argument it answers calls on stdin."""

import json
import sys


def main(*, work, **calls):
    if sys.argv[1:] == ["work"]:
        return work()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print("=", json.dumps(calls[name](*arguments)), flush=True)
    return None
