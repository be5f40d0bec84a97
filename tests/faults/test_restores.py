"""Failure points where a restore undoes what people decided."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.core.management import call_command

from reconciliation.posting import post_due
from refunds import clients
from refunds.domain.errors import Conflict, NotAllowed
from refunds.models import Account, Payment, Refund, User
from refunds.queries.restores import awaiting_release
from refunds.services import accounts, approving, erasure, requesting, restores
from refunds.users import tokens, users
from refunds.users.users import COMMAND_LINE
from tests.admin.scenes import failed, held, look_up
from tests.api.support import Receiver, run_deliveries, subscribe
from tests.faults.matrix import (
    assert_made_once,
    assert_promises_hold,
    finish,
    hear,
    providers,
    replay,
)
from tests.faults.simulation.episode import Broken, play
from tests.support.restores import end_the_wait, forget, release_all


def cancel(desk, refund, note="Paid by bank transfer"):
    approving.cancel_refund(refund_id=refund.pk, actor=desk.cast.operator, note=note)


def release(desk, refund, actor=None, **arguments):
    actor = actor or desk.cast.approver
    return approving.release_refund(refund_id=refund.pk, actor=actor, **arguments)


def replace(desk, refund):
    return requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.operator).refund


@providers()
@pytest.mark.parametrize("backup_has", ["the approval", "the request", "nothing"])
def test_f38_a_refund_that_was_cancelled_since_the_backup_waits_for_a_release(desk, backup_has):
    fields = {"reference": "order-7", "payment": desk.payment()}
    if backup_has != "nothing":
        (desk.approved if backup_has == "the approval" else desk.request)(**fields)
    forget(desk, lambda: cancel(desk, desk.approved(**fields)))

    refund = desk.approved(**fields)
    end_the_wait(desk)
    desk.work(hours=1)
    assert (desk.at_provider(refund), desk.open_cases()) == ([], ["held"])
    assert_promises_hold()

    release(desk, refund)
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
@pytest.mark.parametrize("fault", ["lost_request", "stay_pending"])
def test_f38_nothing_is_replayed_before_its_release(desk, fault):
    desk.configure_account(quiet_period_seconds=60)
    refund = desk.sent(fault=fault)
    if desk.state(refund) == "succeeded":
        pytest.skip("This provider has no pending refunds.")
    forget(desk)
    end_the_wait(desk)

    desk.work(hours=1)
    with pytest.raises(Conflict, match="restored"):
        replay(desk, refund)
    assert desk.provider.call_count("send") == 1

    release(desk, refund)
    replay(desk, refund)
    assert (desk.provider.call_count("send"), len(desk.at_provider(refund))) == (2, 1)


@pytest.mark.parametrize("how", ["failed", "cancelled after the restore", "came back in the wait"])
def test_f38_nothing_is_replaced_before_its_release(desk, how):
    make = {"failed": lambda: failed(desk), "came back in the wait": desk.sent}
    refund = make.get(how, desk.approved)()
    forget(desk)
    if how == "cancelled after the restore":
        cancel(desk, refund)
    elif how == "came back in the wait":
        desk.provider.fail(refund.provider_refund_id)
        desk.clock.advance(seconds=1)
        look_up(desk, refund)

    with pytest.raises(Conflict, match="must release it first"):
        replace(desk, refund)
    release(desk, refund)
    second = desk.approve(replace(desk, refund))  # The reference's one release covers this.
    end_the_wait(desk)
    desk.work()

    assert [made.marker for made in desk.at_provider(refund)].count(second.key) == 1
    assert_promises_hold()


@providers()
def test_f38_what_the_provider_holds_is_adopted_with_no_release(desk):
    refund = desk.approved()
    forget(desk, desk.work)

    hear(desk) if desk.account == "adyen" else look_up(desk, refund)
    end_the_wait(desk)
    finish(desk, refund)

    assert_made_once(desk, refund)
    assert (desk.provider.call_count("send"), awaiting_release().count()) == (1, 0)


def test_only_unsettled_references_and_requests_during_the_wait_are_held(desk):
    desk.sent()
    cancel(desk, desk.request())
    unsettled = desk.request()
    forget(desk)
    end_the_wait(desk)

    assert len(desk.at_provider(desk.sent())) == 1
    assert list(Refund.objects.exclude(restore_hold="")) == [unsettled]


def test_automatic_approval_is_no_release(desk):
    tier = {"currency": "USD", "up_to": "200.00", "approvers": 0, "daily_total": "1000.00"}
    desk.configure(approval={"tiers": [tier]})
    forget(desk)
    refund = desk.request()
    end_the_wait(desk)
    desk.work(hours=1)

    assert (desk.state(refund), desk.at_provider(refund)) == ("approved", [])


def test_a_release_covers_only_what_the_approver_saw_and_is_never_their_own(desk):
    users.set_roles(name="requester", roles=["requester", "approver"], actor=COMMAND_LINE)
    desk.cast.requester.refresh_from_db()
    refund = held(desk)
    seen_before_the_restore = list(refund.concerns)
    forget(desk)
    end_the_wait(desk)

    assert release_all(desk, desk.cast.requester) == []
    with pytest.raises(NotAllowed):
        restores.release_references(refund_ids=[refund.pk], actor=desk.cast.operator)
    assert "restored" in release(desk, refund, seen=seen_before_the_restore).hold
    other = held(desk)
    forget(desk)
    end_the_wait(desk)
    release_all(desk)
    desk.work(hours=1)

    assert (desk.state(refund), desk.state(other)) == ("succeeded", "approved")
    assert [made for made in desk.at_provider(other) if not made.outside] == []


def test_f39_disabling_an_approver_again_undoes_their_releases(desk):
    refund = desk.request()
    forget(desk, lambda: users.disable_user(name="approver", actor=COMMAND_LINE))
    release(desk, desk.approve(refund))

    users.disable_user(name="approver", actor=COMMAND_LINE)
    end_the_wait(desk)
    desk.work(hours=1)
    assert desk.at_provider(refund) == []

    release(desk, refund, desk.cast.second_approver)
    desk.work()
    assert_made_once(desk, refund)


@pytest.mark.django_db(transaction=True)
def test_f39_replace_keeps_what_the_newer_database_knew(desk, tmp_path, settings, capsys):
    settings.DESK_HOME, settings.RETIRED_SECRET_KEYS = tmp_path, []
    stopped, rejected = desk.approved(), desk.request()
    untouched = desk.request(customer="Zoë Müller")
    revoked = tokens.issue_token(user=desk.cast.shop)
    disabled = tokens.issue_token(user=desk.cast.second_approver)
    call_command("backup", tmp_path / "desk.backup")
    desk.clock.advance(hours=3)
    cancel(desk, stopped, note="Paid by bank transfer, 100% 'done'")
    approving.reject_refund(refund_id=rejected.pk, actor=desk.cast.approver, note="Fraud")
    later = {"reference": "order-9", "payment": desk.payment(customer="Ann Lee")}
    cancel(desk, unknown_to_the_backup := desk.request(**later))
    tokens.revoke_tokens(name="shop", actor=COMMAND_LINE)
    users.disable_user(name="second_approver", actor=COMMAND_LINE)
    users.set_roles(name="second_operator", roles=["auditor"], actor=COMMAND_LINE)
    users.reset_user(name="admin")
    password = User.objects.get(username="admin").password
    erased = [untouched.payment_id, unknown_to_the_backup.payment_id]
    erasure.erase_customer(payment_ids=erased, actor=COMMAND_LINE)
    clients.close_all()

    for _ in range(2):  # The second must not forget what the first kept.
        capsys.readouterr()
        call_command("restore", tmp_path / "desk.backup", replace=True)
        said = capsys.readouterr().out
        assert "second_approver stays disabled" in said
        assert "check before you resume: approver." in said
        assert [tokens.authenticate(token) for token in (revoked, disabled)] == [None, None]
        assert User.objects.get(username="second_operator").roles == []
        assert User.objects.get(username="admin").password == password
        assert Refund.objects.get(pk=untouched.pk).customer == ""
        holds = dict(Refund.objects.values_list("pk", "restore_hold"))
        assert "cancelled by operator: \"Paid by bank transfer, 100% 'done'\"" in holds[stopped.pk]
        assert 'rejected by approver: "Fraud"' in holds[rejected.pk]
        assert "had it the same way" in holds[untouched.pk]

    end_the_wait(desk)
    again = desk.sent(**later)  # Even after the wait.
    assert "Paid by bank transfer" in again.hold
    assert desk.provider.all_refunds() == []
    assert not Payment.objects.exclude(customer="").filter(pk=again.payment_id).exists()
    assert_promises_hold()


@providers(has_lookup=False)
def test_f40_the_wait_lasts_until_a_report_could_show_the_replacement(desk):
    refund = desk.approved()
    taken_at = desk.clock.now()

    def cancel_and_replace():
        cancel(desk, refund)
        desk.approve(replace(desk, refund))
        desk.work()

    forget(desk, cancel_and_replace)
    release(desk, refund)  # A mistake, which must still not pay twice.
    lag = clients.capabilities_of(desk.account).report_lag_seconds
    just_short = desk.clock.advance(days=1, seconds=lag - 1)
    accounts.note_coverage(name=desk.account, since=taken_at, until=just_short)
    with pytest.raises(Conflict, match="settlement report"):
        accounts.resume_account(name=desk.account, actor=desk.cast.operator)

    hear(desk)
    end_the_wait(desk)
    desk.work(hours=1)
    assert len(desk.at_provider(refund)) == 1


def test_f41_a_restored_desk_tells_nobody_until_it_is_resumed(desk):
    ledger = desk.simulator.provider("fragment")
    desk.add_account("books", ledger)
    desk.configure(ledger_posting={"to": "books", "refund_type": "out", "reversal_type": "back"})

    def told():
        run_deliveries(desk, hours=1)
        post_due(time_box=timedelta(minutes=1))
        posted = [entry for entry in ledger.ledger_entries() if entry.posted_by == "client"]
        return shop.types(), len(posted)

    with closing(Receiver()) as shop:
        subscribe(desk, {"url": shop.url})
        desk.sent()
        forget(desk)
        approving.reject_refund(refund_id=desk.request().pk, actor=desk.cast.approver)
        assert told() == ([], 0)

        end_the_wait(desk)
        types, posted = told()
    assert (len(types), "refund.rejected" in types, posted) == (6, True, 1)


def test_a_desk_upgraded_during_the_wait_holds_what_is_unsettled(desk):
    refund = desk.approved()
    now = desk.clock.now()
    Account.objects.update(paused_at=now, restored_at=now, backup_taken_at=now)  # As 0.1.0 did.

    restores.hold_for_waits_of_older_release()
    end_the_wait(desk)
    desk.work()

    assert (desk.at_provider(refund), desk.open_cases()) == ([], ["held"])


def test_the_simulation_sees_a_send_without_a_release(db, monkeypatch):
    monkeypatch.setattr("refunds.store.restores.hold", lambda *arguments: None)
    with pytest.raises(Broken, match="Released first"):
        for seed in range(12):
            play(seed)
