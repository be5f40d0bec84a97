"""Times a batch of each size in a new home: python -m tests.benchmarks.batches 5000 100000"""

import os
import resource
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import django

from refunds.simulator import Simulator


def measure(size, home):
    account = Simulator().provider("stripe").account_config()
    lines = (f'{key} = "{value}"' for key, value in account.items())
    (home / "config.toml").write_text("\n".join(["[accounts.shop]", *lines]))
    with (home / "rows.csv").open("w") as file:
        file.write("reference,account,payment,amount,currency,reason,customer\n")
        for n in range(size):
            file.write(f"ticket-{n},shop,pi_{n:024},49.50,USD,Concert cancelled,Buyer {n}\n")
    os.environ.pop("DATABASE_URL", None)
    os.environ.update(REFUND_DESK_HOME=str(home), DJANGO_SETTINGS_MODULE="refunds.project.settings")
    django.setup()
    from django.test import Client

    from refunds.models import Batch, User
    from refunds.project.schema import prepare_database
    from refunds.services.batches import deciding, importing, previewing
    from refunds.tasks import carry_out_decisions

    prepare_database()
    requester = User.objects.create(username="requester", roles=["requester"])
    auditor = User.objects.create(username="auditor", roles=["auditor"])
    approver = User.objects.create(username="approver", roles=["approver"])
    browser = Client(headers={"Host": "localhost"})
    browser.force_login(auditor)

    def approve():
        deciding.approve_batch(batch_id=Batch.objects.get().pk, actor=approver)
        while deciding.due_decisions().exists():
            carry_out_decisions()
        assert Batch.objects.get().refunds.filter(state="approved").count() == size

    def page():
        assert browser.get(f"/batches/{Batch.objects.get().pk}/").status_code == 200

    def download():
        chunks = browser.get(f"/batches/{Batch.objects.get().pk}/results/").streaming_content
        assert sum(chunk.count(b"\n") for chunk in chunks) == size + 1

    with (home / "rows.csv").open("rb") as file:
        steps = {
            "preview": lambda: previewing.preview_file(file=file, actor=requester),
            "import": lambda: importing.import_file(file=file, name="rows", actor=requester),
            "page": page,
            "approve": approve,
            "download": download,
        }
        for name, step in steps.items():
            started, cpu_started = time.monotonic(), time.process_time()
            step()
            seconds, cpu = time.monotonic() - started, time.process_time() - cpu_started
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            print(f"{size:>7} {name:<9}{seconds:7.1f} s {cpu:7.1f} s CPU {peak:5} MB", flush=True)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            process = get_context("spawn").Process(target=measure, args=(size, Path(home)))
            process.start()
            process.join()
