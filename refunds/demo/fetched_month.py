"""Last month on an account that settles in euros, closed from fetched data alone."""

from datetime import datetime, timedelta

from reconciliation.close.closing import close_month
from reconciliation.close.period import Period
from reconciliation.reports.fetching import fetch_reports
from reconciliation.reports.importing import turn_at
from refunds.clock import local_date
from refunds.demo.cast import Cast
from refunds.demo.month import Clock
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.models import Account, Refund
from refunds.services import approving, lookups, requesting
from refunds.simulator import Provider
from refunds.worker.inline import work_until_idle

FEE_MINOR = 25
# The day, the amount, and euros to the dollar on that day. The last one comes back.
REFUNDS = (
    (3, Money(60_00, "USD"), "0.86"),
    (9, Money(42_50, "EUR"), "0.87"),
    (17, Money(129_99, "USD"), "0.8812"),
    (27, Money(80_00, "USD"), "0.90"),
)
RATE_OF_RETURN = "0.88"


def close_fetched_month(
    *, account: str, provider: Provider, cast: Cast, clock: Clock, present: datetime
) -> None:
    month = Period.month_of(local_date(present)).month_before
    provider.charge_for_refunds(FEE_MINOR)
    for day, money, rate in REFUNDS:
        clock.set(month.start + timedelta(days=day - 1, hours=11))
        provider.convert("USD", to="EUR", rate=rate)
        intent = make_intent(
            reference=f"INT-{7300 + day}-return-1",
            account=account,
            payment=provider.add_payment(money.minor, money.currency),
            money=money,
            reason="Item returned",
            reason_code="return",
        )
        refund_id = requesting.request_refund(intent=intent, actor=cast.shop).refund.pk
        approving.approve_refund(refund_id=refund_id, actor=cast.approver)
        work_until_idle()

    clock.set(min(month.end + timedelta(hours=10), present))
    provider.convert("USD", to="EUR", rate=RATE_OF_RETURN)
    provider.fail(Refund.objects.get(pk=refund_id).provider_refund_id, reason="lost_or_stolen_card")
    lookups.look_up(refund_id=refund_id, actor=cast.operator)
    # The customer is paid again, so that nothing of the month is left open.
    replacement = requesting.replace_refund(refund_id=refund_id, actor=cast.operator).refund
    approving.approve_refund(refund_id=replacement.pk, actor=cast.approver)
    work_until_idle()
    with turn_at(account):
        fetch_reports(account, since=month.start)
    close_month(account=Account.objects.get(pk=account), month=month, actor=cast.operator)
