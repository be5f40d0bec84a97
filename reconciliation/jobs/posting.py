from datetime import timedelta

from reconciliation import posting
from reconciliation.jobs import TIME_BOX, Job

JOBS = [
    Job(
        "post_to_ledger",
        lambda: posting.post_due(time_box=TIME_BOX),
        timedelta(seconds=2),
        lambda: posting.due().exists(),
    )
]
