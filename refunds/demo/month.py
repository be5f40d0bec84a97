"""Last month on one account, with four differences for the month close to find."""

import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol

from reconciliation.close.period import Period
from reconciliation.reports.importing import import_report
from refunds.clock import local_date
from refunds.demo.cast import Cast
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.models import Refund
from refunds.services import approving, lookups, requesting
from refunds.simulator import Provider
from refunds.worker.inline import work_until_idle

ORDINARY_REFUNDS = 20


class Clock(Protocol):
    def set(self, moment: datetime) -> None: ...


def plant_month(
    *, account: str, provider: Provider, cast: Cast, clock: Clock, present: datetime
) -> None:
    month = Period.month_of(local_date(present)).month_before
    dice = random.Random(1)

    def refund(minor: int) -> Refund:
        order = f"EU-{dice.randrange(10_000, 100_000)}"
        intent = make_intent(
            reference=f"{order}-return-1",
            order=order,
            account=account,
            payment=provider.add_payment(minor + dice.randrange(50_00), "EUR"),
            money=Money(minor, "EUR"),
            reason="Item returned",
            reason_code="return",
        )
        requested = requesting.request_refund(intent=intent, actor=cast.shop).refund
        approving.approve_refund(refund_id=requested.pk, actor=cast.approver)
        work_until_idle()
        return Refund.objects.get(pk=requested.pk)

    planted = {}
    for hour in sorted(dice.sample(range(25 * 24), ORDINARY_REFUNDS)):
        clock.set(month.start + timedelta(hours=hour))
        refund(dice.randrange(8, 160) * 100 - 10)
    for day, name, minor in [(26, "wrong", 64_00), (27, "missing", 31_50), (28, "late", 119_00)]:
        clock.set(month.start + timedelta(days=day - 1, hours=18))
        planted[name] = refund(minor)
    provider.add_outside_refund(provider.add_payment(90_00, "EUR"), 45_00)

    clock.set(min(month.end + timedelta(hours=10), present))
    provider.fail(planted["late"].provider_refund_id, reason="expired_or_canceled_card")
    lookups.look_up(refund_id=planted["late"].pk, actor=cast.operator)
    lines = [
        line.replace("64.00", "46.00") if planted["wrong"].provider_refund_id in line else line
        for line in provider.settlement_report(month.start, month.end).splitlines(keepends=True)
        if planted["missing"].provider_refund_id not in line
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{account}-{month.first_day:%Y-%m}.csv")
        path.write_text("".join(lines))
        days = month.first_day, month.last_day
        import_report(account=account, path=path, actor=cast.operator, days=days)
