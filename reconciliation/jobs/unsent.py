"""Opens the case of an overdue refund that no worker takes up, whatever keeps them from it."""

import time
from datetime import timedelta
from itertools import islice

from django.db.models import Exists, OuterRef

from reconciliation.jobs import TIME_BOX, Job
from refunds import clock
from refunds.domain.cases import CaseKind
from refunds.domain.states import State
from refunds.models import Account, Case, Refund
from refunds.store.commit import commit
from refunds.store.payment_aggregate import settings_of


def review_overdue() -> None:
    stop_at = time.monotonic() + TIME_BOX.total_seconds()
    own_case = Case.objects.filter(refund=OuterRef("pk"), kind=CaseKind.OVERDUE, closed_at=None)
    unsent = Refund.objects.filter(~Exists(own_case), state=State.APPROVED, hold="")
    # An account that is stopped has one case for all of its refunds.
    working = Account.objects.filter(paused_at=None, read_trouble="", send_trouble="")
    for account in working.filter(merchant_problem=""):
        limit = timedelta(seconds=settings_of(account).unsent_overdue_seconds)
        overdue = unsent.filter(account=account, approved_at__lte=clock.now() - limit)
        ids = overdue.values_list("pk", flat=True).iterator()
        while time.monotonic() < stop_at and (some := list(islice(ids, 100))):
            commit(lambda unit: unit.lock_refunds(some))  # Each commit derives its refunds' cases.


JOBS = [Job("review_overdue", review_overdue, timedelta(minutes=1))]
