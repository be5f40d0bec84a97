"""Stores an account's pause and faults, and keeps the one case that stands for them."""

from datetime import timedelta

from refunds.audit import DESK
from refunds.domain import circuit_breaker as rules
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import AccountFault, FailedLookup, Reply
from refunds.domain.merchants import suggests_another_merchant
from refunds.domain.text import MAX_NOTE_LENGTH
from refunds.models import Account, Payment
from refunds.store import cases
from refunds.store.payment_aggregate import settings_of
from refunds.store.unit_of_work import UnitOfWork

_ANSWER_NOTED_EVERY = timedelta(seconds=2)
_CASE_COLUMNS = {
    "paused_at",
    "pause_reason",
    "read_trouble",
    "send_trouble",
    "is_configured",
    "merchant_problem",
    "clock_skew_seconds",
}


def pause(unit: UnitOfWork, name: str, *, reason: str, actor: object = DESK) -> None:
    """A further pause adds its reason, so that whoever resumes knows of both."""
    account = unit.lock_account(name)
    if not account.paused:
        account.paused_at, account.paused_by, account.pause_reason = unit.now, str(actor), reason
    elif reason in account.pause_reason:
        return
    elif len(account.pause_reason) < MAX_NOTE_LENGTH:
        also = f"Also paused by {str(actor).strip('()')}: {reason}"
        account.pause_reason = " · ".join(filter(None, [account.pause_reason, also]))
    unit.audit(f"account:{name}", "paused", actor=actor, after={"reason": reason})


def take_turn_to_send(unit: UnitOfWork, name: str, *, seconds: float) -> bool:
    """While sends are failing, only one refund at a time goes, as a probe of at most `seconds`."""
    if not unit.account(name).send_trouble:
        return True
    account = unit.lock_account(name)
    if not rules.allows_first_send(account, now=unit.now):
        return False
    account.probe_at = unit.now + timedelta(seconds=seconds)
    return True


def note_read(unit: UnitOfWork, name: str, failure: FailedLookup | None) -> None:
    if failure is None or failure.no_such_payment or failure.is_about_one_payment:
        if unit.account(name).failed_reads:
            account = unit.lock_account(name)
            account.failed_reads, account.read_trouble = 0, ""
        _note_answer(unit, name)
        return
    account = unit.lock_account(name)
    was_told_already = rules.is_backing_off(account, now=unit.now)
    _back_off(unit, account, failure.retry_after_seconds)
    if failure.retry_after_seconds is not None and was_told_already:
        return  # Calls that met one rate limit together are one failure.
    account.failed_reads += 1
    if rules.stops_reads(failure.fault, failures=account.failed_reads):
        account.read_trouble = failure.fault or AccountFault.OUTAGE
        account.trouble_detail = failure.detail
        _back_off(unit, account, _harmless_wait(account))


def note_payment(unit: UnitOfWork, payment: Payment, *, is_missing: bool) -> None:
    """Pause before a key that finds no payments has failed the whole backlog."""
    name = payment.account_id
    if not is_missing:
        if unit.account(name).missing_payments:
            unit.lock_account(name).missing_payments = 0
        return
    if not payment.is_missing and not unit.account(name).is_merchant_confirmed:
        unit.lock_account(name).missing_payments += 1
    if suggests_another_merchant(
        was_read_before=payment.read_at is not None,
        missing_in_a_row=unit.account(name).missing_payments,
    ):
        reason = (
            f"The provider does not find payments, such as {payment.provider_id}. "
            "The credentials may be another merchant's, or for another mode."
        )
        pause(unit, name, reason=reason)
        unit.lock_account(name).missing_payments = 0


def note_reply(unit: UnitOfWork, name: str, reply: Reply, *, is_replay: bool) -> None:
    if reply.retry_after_seconds is not None:
        _back_off(unit, unit.lock_account(name), reply.retry_after_seconds)
    if rules.shows_recovery(reply):
        note_recovery(unit, name)
        _note_answer(unit, name)
    elif rules.counts_as_failure(reply, is_replay=is_replay):
        account = unit.lock_account(name)
        account.failed_sends += 1
        wait = rules.seconds_to_probe(
            reply, failures=account.failed_sends, harmless_wait=_harmless_wait(account)
        )
        if wait is not None:
            account.send_trouble = reply.fault or AccountFault.OUTAGE
            account.trouble_detail = reply.detail
            account.probe_at = unit.now + timedelta(seconds=wait)


def note_recovery(unit: UnitOfWork, name: str) -> None:
    """A send got through, so first sends may go on."""
    if unit.account(name).failed_sends:
        account = unit.lock_account(name)
        if account.send_trouble:
            unit.wake.add(name)
        account.failed_sends, account.send_trouble, account.probe_at = 0, "", None


def review_account_case(unit: UnitOfWork, account: Account) -> None:
    if not unit.changes.changes(account) & _CASE_COLUMNS:
        return
    unfinished = account.refund_set.exclude(next_action_at=None)
    is_abandoned = not account.is_configured and unfinished.exists()
    kind, subject = CaseKind.ACCOUNT, f"account:{account.name}"
    if summary := " ".join(rules.problems_of(account, is_abandoned=is_abandoned)):
        case = cases.open_once(unit, kind, subject, summary=summary, account=account.name)
        case.summary = summary
    else:
        cases.end_if_open(unit, kind, subject, why="The account is working again.")


def _note_answer(unit: UnitOfWork, name: str) -> None:
    last = unit.account(name).last_answer_at
    if last is None or unit.now - last > _ANSWER_NOTED_EVERY:
        unit.lock_account(name).last_answer_at = unit.now


def _harmless_wait(account: Account) -> float:
    return min(rules.HARMLESS_PROBE_SECONDS, settings_of(account).recheck_seconds[0])


def _back_off(unit: UnitOfWork, account: Account, seconds: float | None) -> None:
    if seconds is not None:
        until = unit.now + timedelta(seconds=min(seconds, rules.LONGEST_BACKOFF_SECONDS))
        account.calm_until = max(until, account.calm_until or until)
