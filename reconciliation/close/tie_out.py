"""Desk against provider against journal, refund by refund, with a reason for each difference."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import connection

from reconciliation.close.figures import Difference, TieOut
from reconciliation.close.period import Period
from reconciliation.close.roll_forward import STEPS
from reconciliation.models import MonthClose, ReportRow
from reconciliation.reports.formats import formats_of
from reconciliation.reports.queries import coverage
from refunds import clock
from refunds.clients import capabilities_of
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import Status
from refunds.domain.money import Money
from refunds.domain.outside import is_booked_unasked
from refunds.domain.states import spoken
from refunds.models import Account, Case, ProviderRefund
from refunds.providers.reports import Kind
from refunds.store.journal import books_begin

MAX_LISTED = 500
_PAGE = 1000
CAUSES = {str(kind): kind.row.tie_out_cause for kind in CaseKind if kind.row.tie_out_cause}

# A row for each provider refund that needs a reason, and one with no id for each currency's total.
_MOVEMENTS = f"""
    WITH {STEPS}, movements AS (
        SELECT provider_id, currency, amount_minor * CASE state WHEN 'succeeded' THEN 1 ELSE -1 END
            AS desk, 0 AS provider, 0 AS journal
        FROM moves WHERE 'succeeded' IN (state, was)
        UNION ALL SELECT provider_id, currency, 0, amount_minor, 0
        FROM reconciliation_reportmovement
        WHERE account_id = %(account)s AND happened_at < %(end)s
            AND id <= coalesce(%(last_movement)s::bigint, id)
            AND (happened_at >= %(start)s OR id > %(last_closed_movement)s)
        UNION ALL SELECT pr.provider_id, j.currency,
            0, 0, j.amount_minor * CASE j.kind WHEN 'refund' THEN 1 ELSE -1 END
        FROM refunds_journalentry j
        JOIN refunds_providerrefund pr ON pr.id = j.provider_refund_id
        WHERE j.account_id = %(account)s AND j.posted_on BETWEEN %(first_day)s AND %(last_day)s
            AND j.kind IN ('refund', 'reversal')
        UNION ALL SELECT pr.provider_id, pr.currency, 0, 0, 0
        FROM refunds_case c JOIN refunds_providerrefund pr ON pr.id = c.provider_refund_id
        WHERE c.account_id = %(account)s AND c.closed_at IS NULL AND c.kind = ANY(%(kinds)s)
            AND pr.created_at >= %(start)s AND pr.created_at < %(end)s
    ), in_question AS (
        SELECT pr.provider_id FROM refunds_case c JOIN refunds_providerrefund pr
            ON pr.id = c.provider_refund_id
        WHERE c.account_id = %(account)s AND c.closed_at IS NULL AND c.kind = ANY(%(kinds)s)
        UNION SELECT r.provider_refund_id FROM refunds_case c JOIN refunds_refund r
            ON r.payment_id = c.payment_id AND r.id::text = c.subject
        WHERE c.account_id = %(account)s AND c.kind = 'late_failure'
    )
    SELECT provider_id, currency, sum(desk), sum(provider), sum(journal) FROM movements
    GROUP BY GROUPING SETS ((provider_id, currency), (currency))
    HAVING provider_id IS NULL OR provider_id IN (SELECT provider_id FROM in_question)
        OR (%(has_reports)s AND sum(provider) <> sum(desk))
        OR (%(has_journal)s AND sum(journal) <> sum(desk))
    ORDER BY currency, provider_id
"""


@dataclass(slots=True)
class _History:
    """All that is known of one provider refund, in any month."""

    provider_refund: ProviderRefund | None = None
    rows: list[ReportRow] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    journal_agrees: bool = False  # With the provider's reports, in the month being read.


class TieOutReader:
    def __init__(self, account: Account, month: Period, *, last_movement_id: int | None) -> None:
        self.account, self.month = account, month
        self.formats = formats_of(account.provider)
        self.has_reports = bool(self.formats)
        self.has_journal = not capabilities_of(account.provider).keeps_own_ledger
        self._spans = coverage(account.name)
        self._last_movement_id = last_movement_id
        self.closed_by_hand: set[UUID] = set()  # The cases behind any of the differences.
        self.totals: list[TieOut] = []
        self.counts: Counter[bool] = Counter()  # By whether the difference is explained.

    def read(self) -> list[Difference]:
        """Gives the first of the differences, with those that are open in front."""
        listed: dict[bool, list[Difference]] = {False: [], True: []}
        gaps: Counter[bool] = Counter()
        for provider_id, currency, sums, history in self._movements():
            desk, provider, journal = (Money(int(total), currency) for total in sums)
            figures = {
                "provider": provider if self.has_reports else None,
                "journal": journal if self.has_journal else None,
            }
            if provider_id is None:  # It follows the currency's own rows.
                explained, unexplained = (Money(gaps[flag], currency) for flag in (True, False))
                self.totals.append(
                    TieOut(desk=desk, explained=explained, unexplained=unexplained, **figures)
                )
                gaps.clear()
                continue
            history.journal_agrees = self.has_journal and (
                journal == provider or not self.has_reports
            )
            why, is_explained, case = self._explain(history)
            gaps[is_explained] += provider.minor - journal.minor if self.has_reports else 0
            self.counts[is_explained] += 1
            self.closed_by_hand |= {each.pk for each in history.cases if each.was_closed_by_hand}
            refund = history.provider_refund.refund if history.provider_refund else None
            if len(listed[is_explained]) < MAX_LISTED:
                difference = Difference(
                    provider_id=provider_id,
                    reference=refund.reference if refund else "",
                    refund_id=refund.pk if refund else None,
                    case_id=case.pk if case else None,
                    desk=desk,
                    why=why,
                    is_explained=is_explained,
                    **figures,
                )
                listed[is_explained].append(difference)
        return [*listed[False], *listed[True]][:MAX_LISTED]

    def _movements(self) -> Iterator[tuple[str | None, str, list[int], _History]]:
        before = self.month.month_before.first_day
        closed = MonthClose.objects.filter(account=self.account, first_day=before).first()
        parameters: dict[str, Any] = {
            "account": self.account.name,
            "start": self.month.start,
            "end": self.month.end,
            "first_day": self.month.first_day,
            "last_day": self.month.last_day,
            "last_closed_movement": closed.last_report_row_id if closed else None,
            "last_movement": self._last_movement_id,
            "kinds": list(CAUSES),
            "has_reports": self.has_reports,
            "has_journal": self.has_journal,
        }
        with connection.chunked_cursor() as cursor:
            cursor.execute(_MOVEMENTS, parameters)
            while page := cursor.fetchmany(_PAGE):
                histories = self._histories([row[0] for row in page if row[0]])
                for provider_id, currency, *sums in page:
                    yield provider_id, currency, sums, histories[provider_id]

    def _histories(self, provider_ids: list[str]) -> dict[str, _History]:
        histories: dict[str, _History] = defaultdict(_History)
        wanted = {"account": self.account, "provider_id__in": provider_ids}
        for row in ReportRow.objects.standing().filter(**wanted).select_related("case"):
            histories[row.provider_id].rows.append(row)
            histories[row.provider_id].cases += [row.case] if row.case else []
        on_record = ProviderRefund.objects.filter(**wanted).select_related("refund")
        for known in on_record.prefetch_related("payment__cases"):
            history = histories[known.provider_id]
            history.provider_refund = known
            for case in known.payment.cases.all():
                is_its = case.provider_refund_id == known.pk or case.subject == str(known.refund_id)
                if is_its and case.kind in CAUSES:
                    history.cases.append(case)
        return histories

    def _explain(self, history: _History) -> tuple[str, bool, Case | None]:
        for case in history.cases:
            if case.is_open:
                return f"{self._cause(case, history)}.", False, case
        for case in history.cases:
            if case.was_closed_by_hand:
                why = f"{self._cause(case, history)}. Closed as {spoken(case.resolution)}."
                return f"{why} {case.closing_note}".strip(), True, case
        why, is_explained = self._explain_without_a_case(history)
        late = next((case for case in history.cases if case.kind == CaseKind.LATE_FAILURE), None)
        if late and is_explained:
            return f"{self._cause(late, history)}. {late.closing_note}", True, late
        return why, is_explained, None

    def _cause(self, case: Case, history: _History) -> str:
        if case.kind == CaseKind.LATE_FAILURE and (row := history.provider_refund):
            went, came = clock.local_date(row.created_at), clock.local_date(row.changed_at)
            return f"It went out on {went:%-d %B} and came back on {came:%-d %B}"
        return CAUSES.get(case.kind, case.summary)

    def _explain_without_a_case(self, history: _History) -> tuple[str, bool]:
        known = history.provider_refund
        if not history.rows and (known is None or (known.is_retracted and known.without_reports)):
            return "The report that showed it was withdrawn.", True
        if known is None:
            return "A report row that is still being matched.", False
        if known.by_finding and known.overruled:
            return "A finding that it was made no longer stands.", True
        if known.refund_id is not None:
            return self._explain_timing(known, history)
        if self.has_journal and known.is_live and not known.is_booked:
            if not is_booked_unasked(known, books_begin=books_begin(self.account)):
                return "Made outside the desk before its books began, and not in them.", True
            if not known.announced_state:
                return "Made outside the desk. The worker has yet to book it.", False
            if known.status == Status.SUCCEEDED:
                return "Made outside the desk, and booked under another account.", True
        if history.journal_agrees and known.has_succeeded:
            return "Made outside the desk, and booked.", True
        if not known.is_live and not known.journal_entries.exists():
            return "Made outside the desk. It does not stand, and was never booked.", True
        why, is_explained = self._explain_timing(known, history)
        return f"Made outside the desk. {why}", is_explained

    def _explain_timing(self, known: ProviderRefund, history: _History) -> tuple[str, bool]:
        if known.status == Status.PENDING:
            return "It is still on its way, so the desk has not booked it.", True
        signs: dict[str, int] = {Kind.REFUND: 1, Kind.RETURN: -1, Kind.NOT_CLEARED: -1}
        reported = sum(signs.get(row.kind, 0) * row.amount_minor for row in history.rows)
        paid = known.amount_minor if known.is_live else 0
        if not self.formats or (history.rows and reported == paid):
            return "The records agree, but date it in different months.", True
        if reported < paid and any(row.kind == Kind.NOT_CLEARED for row in history.rows):
            return "The customer has it, and the provider credited it as not cleared.", True
        if history.rows and known.status == Status.FAILED and not self.formats[0].lists_returns:
            return "It came back, which this provider's reports do not show.", True
        due_by = known.changed_at + self.formats[0].booking_lag
        if due_by >= self.month.end:
            return "Its row may come in a later report.", True
        if not any(span.start <= known.created_at and due_by <= span.end for span in self._spans):
            return "No report covers its day yet.", False
        return "The reports do not show it as the desk does.", False
