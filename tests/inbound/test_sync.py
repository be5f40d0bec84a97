from datetime import timedelta

import pytest
from django.core.management import CommandError

from refunds.domain.errors import Conflict, DeskError
from refunds.models import Case, ProviderRefund
from refunds.services import accounts, replaying
from tests.support.inbound import listen

each_listing_provider = pytest.mark.parametrize("provider_name", ["stripe", "fragment", "paypal"])


def history(desk, *refunds):
    """One payment's refunds, each as (days ago, whole dollars, status). Gives their ids."""
    payment = desk.payment()
    return [
        desk.provider.add_outside_refund(
            payment, 100 * amount, status=status, created_at=desk.clock.now() - timedelta(days=days)
        )
        for days, amount, status in refunds
    ]


def groups_in(output):
    """Each heading, with the provider id and amount of each of its lines."""
    blocks = [block.splitlines() for block in output.split("\n\n")[1:-1]]
    return {
        heading.rpartition(" (")[0]: {tuple(line.split("  ")[1:3]) for line in lines}
        for heading, *lines in blocks
    }


@each_listing_provider
def test_sync_names_each_suspicion_once_with_a_read_only_key(desk, run_sync):
    desk.configure_account(mode="watch")
    desk.provider.read_only()
    double = history(desk, (80, 25, "succeeded"), (2, 25, "succeeded"))[1]
    (failed,) = history(desk, (40, 30, "failed"))
    retry = history(desk, (70, 31, "failed"), (3, 31, "failed"))[1]
    short = history(desk, (70, 32, "failed"), (3, 5, "succeeded"))[0]
    one_of_two = history(desk, (70, 50, "failed"), (69, 33, "failed"), (3, 50, "succeeded"))[1]
    (stuck,) = history(desk, (10, 34, "pending"))
    history(desk, (1, 20, "pending"))
    history(desk, (70, 20, "failed"), (3, 20, "succeeded"))
    history(desk, (70, 20, "failed"), (4, 12, "succeeded"), (3, 8, "succeeded"))
    history(desk, (70, 20, "failed"), (69, 10, "failed"), (3, 30, "succeeded"))
    history(desk, (100, 20, "failed"))
    for _ in range(0 if desk.account == "paypal" else 100):  # Puts each pair on two pages.
        history(desk, (20, 1, "succeeded"))
    expected = {
        "Looks like a double": [double],
        "Failed and never repaid": [failed, retry, short, one_of_two],
        "Stuck pending": [stuck],
    }
    if desk.provider.supports("disputes"):
        expected["Refunded and charged back"] = history(desk, (120, 35, "succeeded"))
        desk.provider.dispute(expected["Refunded and charged back"][0].payment_id)

    first, second = run_sync(), run_sync()

    assert groups_in(first) == {
        heading: {(made.id, f"{made.amount_minor // 100}.00 USD") for made in found}
        for heading, found in expected.items()
    }
    assert groups_in(second) == groups_in(first)
    assert Case.objects.count() == sum(map(len, expected.values()))
    assert desk.provider.call_count("send") == 0


def test_an_old_refund_that_failed_lately_is_judged_with_its_whole_payment(desk, run_sync):
    unpaid = history(desk, (40, 20, "succeeded"))[0]
    repaid = history(desk, (40, 20, "succeeded"), (35, 20, "succeeded"))[0]
    for made in (unpaid, repaid):
        desk.provider.fail(made.id)

    groups = groups_in(run_sync("--since", "7d"))

    assert groups == {"Failed and never repaid": {(unpaid.id, "20.00 USD")}}
    assert Case.objects.count() == 1


def test_dates_are_read_as_people_type_them(desk, run_sync):
    desk.configure(time_zone="Asia/Tokyo")
    for text in ("2026-02-13", "13.2.2026", "2/13/2026", "Feb 13th, 2026", "25 days ago"):
        assert "since 2026-02-13." in run_sync("--since", text)
    assert "since 2026-03-09." in run_sync("--since", "Yesterday")
    assert run_sync().endswith("Nothing needs attention.\n")

    for text, cause in {
        "02/03/2026": "month first",
        "soon": "not a date",
        "2027-01-01": "future",
    }.items():
        with pytest.raises(CommandError, match=cause):
            run_sync("--since", text)


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_provider_that_cannot_list_is_refused(desk, run_sync):
    with pytest.raises(CommandError, match="Adyen has no call that lists refunds"):
        run_sync()


def test_sync_waits_out_a_rate_limit(desk, run_sync):
    history(desk, (1, 20, "succeeded"))
    desk.provider.inject("refuse", on="list", status=429, retry_after=40)
    started_at = desk.clock.now()
    run_sync()

    assert ProviderRefund.objects.count() == 1
    assert desk.clock.now() - started_at >= timedelta(seconds=40)


@pytest.mark.parametrize(("provider_name", "call"), [("stripe", "list"), ("paypal", "lookup")])
def test_only_a_complete_sync_ends_the_restore_wait(desk, run_sync, call):
    accounts.pause_after_restore(backup_taken_at=desk.clock.now() - timedelta(days=100))
    history(desk, (95, 20, "succeeded"))
    desk.clock.advance(days=1)
    run_sync("--since", "30d")
    desk.provider.inject("failing_lookup", on=call, times="always")
    with pytest.raises(CommandError, match="not complete"):
        run_sync()
    with pytest.raises(Conflict, match="restored"):
        accounts.resume_account(name=desk.account, actor=desk.cast.operator)

    desk.provider.clear_faults()
    run_sync()
    assert ProviderRefund.objects.count() == 1
    assert not accounts.resume_account(name=desk.account, actor=desk.cast.operator).paused


def test_an_account_turned_to_watch_sends_nothing_that_was_approved_before(each_desk):
    desk = each_desk
    unknown, approved, awaiting = desk.sent(fault="lost_request"), desk.approved(), desk.request()
    sends = desk.provider.call_count("send")

    desk.configure_account(mode="watch")
    desk.approve(awaiting)
    desk.work(minutes=10)
    listen(desk, hours=1)
    with pytest.raises(Conflict, match="does not send"):
        replaying.replay(refund_id=unknown.pk, actor=desk.cast.operator)
    with pytest.raises(DeskError, match="watch mode"):
        desk.request()

    assert (desk.provider.call_count("send"), desk.provider.all_refunds()) == (sends, [])
    assert desk.open_cases(approved) == desk.open_cases(awaiting) == ["overdue"]
