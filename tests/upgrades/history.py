"""What happened at a stored desk. Each refund's reference, and its payment's id, say its story."""

from contextlib import suppress
from datetime import date, timedelta
from unittest.mock import patch

from django.conf import settings

from reconciliation.close.closing import close_month
from reconciliation.close.period import Period
from refunds.demo.month import plant_month
from refunds.domain.money import Money
from refunds.models import Account, Case
from refunds.outbound import deliveries
from refunds.services import accounts, approving, cases, findings, lookups, requesting
from refunds.services.batches import deciding
from refunds.store import attempts
from refunds.users import tokens, users
from tests.batches.files import imported
from tests.support import inbound, signin
from tests.support.desk import Desk, make_cast


def play(simulator, clock, *, present):
    cast = make_cast()
    with patch.object(Desk, "add_account"):  # The home's config.toml has them.
        stripe, adyen = (
            Desk(simulator=simulator, clock=clock, cast=cast, provider_name=name)
            for name in settings.DESK_CONFIG.accounts
        )
    _people(cast)
    plant_month(account="stripe", provider=stripe.provider, cast=cast, clock=clock, present=present)
    april, account = Period.month_of(date(2026, 4, 1)), Account.objects.get(pk="stripe")
    close_month(account=account, month=april, note="Four are open.", actor=cast.operator)
    _findings(stripe, adyen)
    _closed_by_hand(stripe)
    _ended(stripe)
    _batches(stripe)
    assert clock.now() < present
    clock.set(present - timedelta(seconds=5))
    _unfinished(stripe)
    deliveries.open_deliveries("shop")


def _named(desk, name):
    return {"reference": name, "payment": desk.payment(id=f"pi_{name}")}


def _people(cast):
    signin.enrol(signin.person("maria", "operator", email="maria@example.com"))
    for user in (cast.shop, cast.approver, signin.person("left", "approver")):
        with patch("secrets.token_urlsafe", return_value=f"token-of-{user}"):
            tokens.issue_token(user=user)
    tokens.revoke_tokens(name="left", actor=cast.admin)
    users.disable_user(name="left", actor=cast.admin)


def _find(desk, refund, **claim):
    claim = {"outcome": "not_made", "evidence": "A letter."} | claim
    return findings.record_finding(refund_id=refund.pk, actor=desk.cast.operator, **claim)


def _findings(stripe, adyen):
    made = adyen.sent(reference="found_made", fault="lost_reply")
    absent = stripe.sent(**_named(stripe, "found_not_made"), fault="lost_request")
    dismissed = _find(stripe, absent, outcome="made", provider_refund_id="re_mistaken")
    findings.dismiss_finding(finding_id=dismissed.pk, actor=stripe.cast.approver)
    adyen.provider.settle_pending()
    stripe.clock.advance(hours=25)
    for finding in (
        _find(stripe, absent, attachments=[("letter.txt", b"\0\xff")]),
        _find(adyen, made, outcome="made", provider_refund_id=adyen.at_provider(made)[0].id),
    ):
        findings.confirm_finding(finding_id=finding.pk, actor=stripe.cast.approver)
    adyen.sent(reference="pending_at_adyen")


def _close(desk, kind, *, people=2, resolution="", **which):
    case = Case.objects.get(kind=kind, closed_at=None, **which)
    for actor in (desk.cast.operator, desk.cast.second_operator)[:people]:
        cases.close_case(case_id=case.pk, actor=actor, resolution=resolution, note="By phone.")


def _closed_by_hand(desk):
    operator = desk.cast.operator
    for name, resolution, people in [
        ("paid_another_way", "paid_another_way", 2),
        ("not_owed", "not_owed", 2),
        ("closing_proposed", "not_owed", 1),
    ]:
        failed = desk.sent(**_named(desk, name), fault="fail_at_once")
        _close(desk, "failed", refund=failed, resolution=resolution, people=people)

    returned = desk.sent(**_named(desk, "returned_then_paid_another_way"))
    desk.provider.fail(returned.provider_refund_id)
    lookups.look_up(refund_id=returned.pk, actor=operator)
    _close(desk, "late_failure", refund=returned, resolution="paid_another_way")

    twice = desk.sent(**_named(desk, "duplicate"))
    desk.provider.add_outside_refund("pi_duplicate", 100_00, marker=twice.key)
    lookups.look_up(refund_id=twice.pk, actor=operator)
    _close(desk, "duplicate")
    accounts.resume_account(name=desk.account, actor=operator)

    wrong = desk.sent(**_named(desk, "mismatch"), fault="wrong_amount")
    _close(desk, "mismatch", refund=wrong)

    doubled = desk.sent(**_named(desk, "doubled_outside"))
    desk.provider.add_outside_refund("pi_doubled_outside", 100_00)
    inbound.deliver(desk)
    _close(desk, "outside_refund", people=1, payment=doubled.payment_id)


def _ended(desk):
    cast = desk.cast
    desk.request("15.00", **_named(desk, "automatic"), customer="Zoë Roe", metadata={"n": [1]})
    rejected = desk.request("15.00", reference="rejected", payment=desk.payment(id="pi_rejected"))
    approving.reject_refund(refund_id=rejected.pk, actor=cast.approver, note="Suspected fraud.")
    cancelled = desk.approved(**_named(desk, "cancelled"))
    approving.cancel_refund(refund_id=cancelled.pk, actor=cast.operator, note="Exchanged.")
    failed = desk.sent(**_named(desk, "replaced"), fault="fail_at_once")
    less = Money(90_00, "USD")
    desk.approve(
        requesting.replace_refund(refund_id=failed.pk, actor=cast.operator, money=less).refund
    )
    desk.work()
    owed = desk.sent(**_named(desk, "failed"), fault="fail_at_once")
    case = Case.objects.get(refund=owed, closed_at=None)
    cases.assign_case(case_id=case.pk, actor=cast.operator, owner=cast.second_operator)
    cases.add_note(case_id=case.pk, text="Asked the bank.", actor=cast.operator)


def _batches(desk):
    for name, decide in [
        ("batch_paid", deciding.approve_batch),
        ("batch_rejected", deciding.reject_batch),
        ("batch_waiting", None),
    ]:
        shared = {"account": desk.account, "amount": "40", "currency": "USD", "reason": "Rain"}
        batch = imported(desk, [shared | _named(desk, f"{name}_{n}") for n in (1, 2)]).batch
        desk.work()
        if decide:
            decide(batch_id=batch.pk, actor=desk.cast.approver)
        desk.work()


def _unfinished(desk):
    desk.request(**_named(desk, "awaiting_approval"))
    desk.approved("210.00", **_named(desk, "half_approved"))
    accepted = desk.request(**_named(desk, "concern_accepted"))
    desk.provider.add_outside_refund("pi_concern_accepted", 30_00)
    for name in ("held", "released"):
        held = desk.approved(**_named(desk, name))
        desk.provider.add_outside_refund(f"pi_{name}", 30_00)
        desk.work()
    approving.release_refund(refund_id=held.pk, actor=desk.cast.approver, note="Postage.")
    desk.sent(**_named(desk, "pending"), fault="stay_pending")
    _find(desk, desk.sent(**_named(desk, "unknown"), fault="lost_request"))
    with suppress(SystemExit), patch.object(attempts, "record_reply", side_effect=SystemExit):
        desk.sent(**_named(desk, "sending"))  # The worker dies with the reply in its hand.
    desk.approved(**_named(desk, "approved"))
    assert desk.approve(accepted).concerns
