"""Peak memory of `verify` at two sizes: python -m tests.benchmarks.verify [REFUNDS]"""

import os
import subprocess
import sys
import time

from tests.benchmarks.rig import open_rig

MAX_RATIO = 1.2
CONFIG = '[accounts.stripe]\nprovider = "stripe"\napi_key = "sk_test_never_used"\n'

# Through the product's own path, so that each refund has a real chain, approval and entry.
FILL = """
import sys, django; django.setup()
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.models import Refund, User
from refunds.project.schema import prepare_database
from refunds.services.approving import add_approval
from refunds.services.requesting import add_intents
from refunds.store import evidence
from refunds.store.commit import commit

prepare_database()
shop, _ = User.objects.get_or_create(username="shop", defaults={"roles": ["requester"]})
ana, _ = User.objects.get_or_create(username="ana", defaults={"roles": ["approver"]})
terms = {"account": "stripe", "money": Money(10000, "USD"), "reason": "Returned"}

def add(unit, numbers):
    intents = [make_intent(reference=f"order-{n}", payment=f"pi_{n}", **terms) for n in numbers]
    seen = []
    for refund in (each.refund for each in add_intents(unit, intents, actor=shop)):
        add_approval(unit, refund, actor=ana, note="", seen=())
        seen.append(ObservedRefund(id=f"re_{refund.key}", payment_id=refund.payment_reference,
            marker=refund.key, money=refund.money, status=Status.SUCCEEDED))
    evidence.take(unit, "stripe", seen, evidence.Origin(Source.SWEEP, unit.now))

wanted = int(sys.argv[1])
for first in range(Refund.objects.count(), wanted, 1000):
    commit(lambda unit: add(unit, range(first, min(first + 1000, wanted))))
"""


def verify(env):
    """Gives seconds and megabytes."""
    began, command = time.monotonic(), [sys.executable, "-m", "refunds.project", "verify"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(output)
    return time.monotonic() - began, usage.ru_maxrss / 1024


def main(refunds=10_000):
    print("| Refunds | Time of `verify` | Memory |", "|---" * 3 + "|", sep="\n")
    with open_rig() as rig:
        (home := rig.folder / "verify").mkdir(mode=0o700)
        (home / "config.toml").write_text(CONFIG)
        rig.sql("CREATE DATABASE verify")
        env = os.environ | {
            "REFUND_DESK_HOME": str(home),
            "DATABASE_URL": rig.url_of("verify"),
            "DJANGO_SETTINGS_MODULE": "refunds.project.settings",
        }
        peaks = []
        for size in (refunds // 10, refunds):
            subprocess.run([sys.executable, "-c", FILL, str(size)], env=env, check=True)
            rig.sql("ANALYZE", "verify")
            seconds, megabytes = verify(env)
            peaks.append(megabytes)
            print(f"| {size:,} | {seconds:.1f} s | {megabytes:.0f} MB |", flush=True)
    ratio = peaks[1] / peaks[0]
    print(f"| {refunds:,} against {refunds // 10:,} | | {ratio:.2f} times (goal: {MAX_RATIO}) |")
    return 0 if ratio <= MAX_RATIO else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
