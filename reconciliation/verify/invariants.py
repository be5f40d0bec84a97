"""Checks the eight promises against the database. Each check streams its breaches."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db import connection

from reconciliation.sums import stored
from reconciliation.verify import audit_check, balance_check, cost_check
from refunds.clients import capabilities_of
from refunds.models import Account
from refunds.queries.snapshot import one_snapshot

# Evidence is recorded even when it shows a breach, so "At most once" and "Within the payment"
# accept a breach that has a case. Each query gives a sentence for each breach.
_QUERIES = {
    "At most once": [
        """SELECT min(r.reference) || ' has ' || count(*) || ' refunds at the provider, and no case'
        FROM refunds_providerrefund pr JOIN refunds_refund r ON r.id = pr.refund_id
        WHERE pr.status <> 'failed' AND NOT pr.overruled
        GROUP BY r.folded_reference, pr.payment_id
        HAVING count(*) > 1 AND NOT EXISTS (
            SELECT FROM refunds_case WHERE payment_id = pr.payment_id AND kind = 'duplicate')""",
        """SELECT r.reference || ' was replayed with another request, or after its window'
        FROM refunds_attempt again JOIN refunds_refund r ON r.id = again.refund_id
        JOIN refunds_attempt before
            ON before.refund_id = again.refund_id AND before.number = again.number - 1
        WHERE again.is_replay AND (again.started_at >= r.replay_until
            OR (again.url, again.headers, again.body)
                <> (before.url, before.headers, before.body))""",
    ],
    "Approved first": [
        """SELECT r.reference || ' was sent, or is about to be, without its approvals'
        FROM refunds_refund r
        LEFT JOIN refunds_attempt sent ON sent.refund_id = r.id AND sent.number = 1
        WHERE (sent.id IS NOT NULL OR r.state = 'approved')
        AND greatest(r.approvals_needed, r.approvals_given, r.least_approvals, 1) > (
            SELECT count(*) FROM refunds_approval a
            WHERE a.refund_id = r.id AND a.decision = 'approved'
            AND CASE WHEN a.approver_id IS NULL THEN r.approvals_needed + r.approvals_given = 0
                ELSE a.approver_id <> r.requested_by_id
                    AND a.approver_id IS DISTINCT FROM r.on_behalf_of_id END)""",
        """SELECT r.reference || ' has lost or gained the record of a decision'
        FROM refunds_refund r LEFT JOIN refunds_approval a ON a.refund_id = r.id GROUP BY r.id
        HAVING r.approvals_given <> count(a.approver_id) FILTER (WHERE a.decision = 'approved')
            OR r.state = 'rejected' AND count(*) FILTER (WHERE a.decision = 'rejected') = 0""",
        """SELECT r.reference || ' has lost the record of an attempt' FROM refunds_refund r
        WHERE r.attempts_made <> (SELECT count(*) FROM refunds_attempt WHERE refund_id = r.id)""",
    ],
    "Evidence only": [
        """SELECT r.reference || ' is ' || r.state || ' with no provider refund that shows it'
        FROM refunds_refund r WHERE r.state IN ('pending', 'succeeded') AND NOT EXISTS (
            SELECT FROM refunds_providerrefund pr
            WHERE pr.refund_id = r.id AND pr.status = r.state AND NOT pr.overruled
            AND pr.currency = r.currency
            AND (pr.amount_minor = r.amount_minor OR pr.is_accepted))""",
        """SELECT r.reference || ' is ' || r.state || ', although it may have been made'
        FROM refunds_refund r WHERE r.state IN ('approved', 'cancelled', 'rejected', 'failed')
        AND (EXISTS (
            SELECT FROM refunds_providerrefund pr
            WHERE pr.refund_id = r.id AND pr.status <> 'failed' AND NOT pr.overruled
            AND (pr.amount_minor, pr.currency, pr.other_payment)
                = (r.amount_minor, r.currency, '')
        ) OR r.attempts_made > (
            SELECT count(*) FROM refunds_observation
            WHERE refund_id = r.id AND outcome IN ('refused', 'not_sent')
        ) AND NOT EXISTS (
            SELECT FROM refunds_providerrefund WHERE refund_id = r.id AND status = 'failed'
        ) AND NOT EXISTS (
            SELECT FROM refunds_finding f
            WHERE refund_id = r.id AND outcome = 'not_made' AND confirmed_at IS NOT NULL
            AND NOT EXISTS (SELECT FROM refunds_retraction
                WHERE finding_id = f.id AND confirmed_at IS NOT NULL)))""",
    ],
    "Nothing stuck unseen": [
        """SELECT r.reference || ' is ' || r.state || ' with no work scheduled, or no open case'
        FROM refunds_refund r WHERE r.state IN ('approved', 'sending', 'unknown', 'pending')
        AND (r.next_action_at IS NULL OR r.state = 'unknown' OR r.hold <> '') AND NOT EXISTS (
            SELECT FROM refunds_case WHERE refund_id = r.id AND closed_at IS NULL
            AND kind = CASE WHEN r.state = 'unknown' THEN 'unknown'
                WHEN r.hold <> '' THEN 'held' ELSE 'overdue' END)""",
        """SELECT r.reference || ' failed, and no case says that the customer is owed'
        FROM refunds_refund r WHERE r.state = 'failed' AND r.rest_of = '' AND NOT EXISTS (
            SELECT FROM refunds_balance WHERE folded_reference = r.folded_reference
            AND owed_minor > 0 AND outstanding_minor <= 0
        ) AND NOT EXISTS (
            SELECT FROM refunds_refund other WHERE other.folded_reference = r.folded_reference
            AND (other.state NOT IN ('failed', 'rejected', 'cancelled') OR EXISTS (
                SELECT FROM refunds_case
                WHERE refund_id = other.id AND kind IN ('failed', 'late_failure')
                AND (closed_at IS NULL OR seconded_by_id IS NOT NULL))))""",
    ],
    "Within the payment": [
        """SELECT 'payment ' || p.provider_id || ' is refunded past its amount, and has no case'
        FROM refunds_payment p JOIN refunds_refund r ON r.payment_id = p.id
        WHERE r.state IN ('sending', 'unknown', 'pending', 'succeeded') GROUP BY p.id
        HAVING sum(r.amount_minor) > p.captured_minor AND NOT EXISTS (
            SELECT FROM refunds_case WHERE payment_id = p.id
            AND kind IN ('duplicate', 'mismatch', 'outside_refund'))""",
    ],
    "Booked once": [
        """SELECT r.reference || ' is ' || r.state || ', and its journal does not add up to that'
        FROM refunds_refund r LEFT JOIN refunds_journalentry j
            ON j.refund_id = r.id AND j.kind IN ('refund', 'reversal')
        LEFT JOIN refunds_providerrefund agreed ON agreed.refund_id = r.id
            AND agreed.provider_id = r.provider_refund_id AND agreed.is_accepted
        WHERE r.account_id <> ALL(%(unbooked)s) GROUP BY r.id, agreed.id
        HAVING coalesce(sum(CASE j.kind WHEN 'refund' THEN 1 ELSE -1 END * j.amount_minor), 0)
                <> (r.state = 'succeeded')::int * coalesce(agreed.amount_minor, r.amount_minor)
            OR bool_or(j.currency <> r.currency) OR (r.has_succeeded AND count(j.id) = 0)""",
        """SELECT pr.provider_id || ' has journal entries that do not add up to what was accepted'
        FROM refunds_providerrefund pr
        LEFT JOIN refunds_journalentry j ON j.provider_refund_id = pr.id AND j.refund_id IS NULL
            AND j.kind IN ('refund', 'reversal')
        WHERE pr.account_id <> ALL(%(unbooked)s) GROUP BY pr.id
        HAVING coalesce(sum(CASE j.kind WHEN 'refund' THEN 1 ELSE -1 END * j.amount_minor), 0)
            <> CASE WHEN pr.is_booked THEN pr.amount_minor ELSE 0 END""",
        """SELECT 'account ' || account_id || ' is booked beside its provider''s own ledger'
        FROM refunds_journalentry WHERE account_id = ANY(%(unbooked)s) GROUP BY account_id""",
        """SELECT pr.provider_id || ' is booked under more than one account'
        FROM refunds_providerrefund pr JOIN refunds_account a ON a.name = pr.account_id
        LEFT JOIN refunds_refund r ON r.id = pr.refund_id
        WHERE pr.is_booked OR (r.state = 'succeeded' AND r.provider_refund_id = pr.provider_id)
        GROUP BY a.provider, pr.provider_id HAVING count(*) > 1 AND bool_or(pr.is_booked)""",
        cost_check.QUERY,
    ],
    "On the record": [
        """SELECT r.reference || ' has no event for its state' FROM refunds_refund r
        WHERE r.state IS DISTINCT FROM (
            SELECT state FROM refunds_event WHERE refund_id = r.id ORDER BY id DESC LIMIT 1)""",
    ],
    "Owed until settled": balance_check.QUERIES,
}
_CHECKS = [(promise, sql) for promise, queries in _QUERIES.items() for sql in queries]


@dataclass(frozen=True, slots=True)
class Breach:
    promise: str
    detail: str

    def __str__(self) -> str:
        return f"{self.promise}: {self.detail}."


def find_breaches() -> Iterator[Breach]:
    """On one snapshot, so that it can run beside a busy desk."""
    with one_snapshot():
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL cursor_tuple_fraction = 1")
        providers = Account.objects.values_list("name", "provider")
        unbooked = [name for name, each in providers if capabilities_of(each).keeps_own_ledger]
        for promise, sql in _CHECKS:
            with connection.chunked_cursor() as cursor:
                cursor.execute(sql, {"unbooked": unbooked})
                yield from (Breach(promise, detail) for (detail,) in cursor)
        yield from (Breach("Booked once", detail) for detail in stored.find_wrong())
        yield from (Breach("On the record", detail) for detail in audit_check.find_tampering())
