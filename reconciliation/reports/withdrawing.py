"""Takes a report back. Its lines stay on record, and whatever rested on them alone is undone."""

from collections.abc import Sequence
from functools import partial
from uuid import UUID

from django.db import transaction
from more_itertools import chunked

from reconciliation.models.reports import Report, ReportRow, ReportState, RowOutcome
from reconciliation.reports import differences, matching, storing
from refunds import jobs
from refunds.clients import capabilities_of
from refunds.domain import rights
from refunds.domain.errors import Conflict
from refunds.domain.text import clean_text
from refunds.models import Account, ProviderRefund, User
from refunds.store import evidence, report_evidence
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

COMMAND_LINE = "(command line)"


def withdraw_report(*, report_id: UUID, actor: User | None, reason: str) -> Report:
    """`importing.finish` does the work, as for an upload. `actor` is None for the command line."""
    if actor:
        rights.IMPORT_REPORT.require(actor)
    reason = clean_text(reason, field="reason", required=True)

    def step(unit: UnitOfWork) -> Report:
        report = unit.lock(Report, report_id)
        if report.withdrawn_at:
            raise Conflict("wrong_state", "This report has been withdrawn already.")
        if report.state == ReportState.REFUSED:
            raise Conflict("wrong_state", "This file was refused, so nothing of it counts.")
        if report.state != ReportState.IMPORTED:
            raise Conflict("wrong_state", "It is still being imported. Withdraw it after that.")
        report.state, report.finished_at = ReportState.WITHDRAWING, None
        report.withdrawn_at, report.withdrawal_reason = unit.now, reason
        report.withdrawn_by_id = actor.pk if actor else None
        account = unit.account(report.account_id)
        if account.backup_taken_at and not capabilities_of(account.provider).has_lookup:
            unit.lock_account(account.name).caught_up_to = None  # The other reports set it again.
        subject, after = f"report:{report.pk}", {"reason": reason}
        unit.audit(subject, "report_withdrawn", actor=actor or COMMAND_LINE, after=after)
        jobs.enqueue("import_reports")
        return report

    return commit(step)


def undo(account: Account, report: Report) -> None:
    """The caller has the account's turn. If this is interrupted, it can be run again."""
    with transaction.atomic():
        storing.take_out(report)
    for page in chunked(storing.said_alone(report), matching.COMMIT_ROWS):
        known = ProviderRefund.objects.filter(provider_id__in=page)
        resting = known.filter(account=account).exclude(without_reports={})
        if ids := list(resting.values_list("provider_id", flat=True)):
            commit(partial(_forget, account=account, provider_ids=ids))
        # Another account did not book these while this one had them.
        twins = known.filter(account__provider=account.provider).exclude(account=account)
        if payments := set(twins.values_list("payment", flat=True)):
            commit(partial(UnitOfWork.lock_payments, payment_pks=payments))
        # Whether a row agrees with the desk depends on the other rows of its refund.
        rows = ReportRow.objects.standing().filter(account=account, provider_id__in=page)
        rows.update(outcome=RowOutcome.WAITING)


def _forget(unit: UnitOfWork, *, account: Account, provider_ids: Sequence[str]) -> None:
    of_ids = {"account": account.name, "provider_id__in": provider_ids}
    locked = differences.lock_provider_refunds(unit, **of_ids)
    standing = list(ReportRow.objects.standing().filter(**of_ids))
    before = {}
    for known in (locked[name] for name in provider_ids):
        shown = {row.money for row in standing if row.provider_id == known.provider_id}
        before[known] = report_evidence.forget(unit, known, amounts_shown=shown)
    # In the same commit, so that a refund which they prove is never unknown in between.
    matching.apply_rows(unit, account=account.name, ids=[row.pk for row in standing])
    for known, was in before.items():
        evidence.settle(unit, unit.payment_of(known))
        report_evidence.unsettle(unit, known, was)
