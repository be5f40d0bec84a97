"""Each no that only the replaced database knew stays with its payment."""

from uuid import UUID

from pydantic import BaseModel

from refunds.domain.money import Money
from refunds.domain.refusals import refusals_on, with_note
from refunds.domain.restores import is_unsettled
from refunds.domain.states import spoken
from refunds.store.unit_of_work import UnitOfWork

# `to_jsonb` reads a column that 0.1.0 lacks. There, every cancellation counts.
SQL = """
    WITH said AS (
        SELECT r.payment_id, r.id::text AS id, r.id AS refund_id, stop.actor AS who,
            stop.action AS verb, '' AS resolution,
            coalesce(rejection.note, stop.after->>'note', '') AS note
        FROM refunds_refund r
        JOIN refunds_auditentry stop ON stop.subject = r.id::text COLLATE "C"
            AND stop.action IN ('cancelled', 'rejected')
        LEFT JOIN refunds_approval rejection ON rejection.refund_id = r.id
            AND rejection.decision = 'rejected'
        WHERE r.updated_at >= %s AND to_jsonb(r)->>'rejected_by' IS DISTINCT FROM ''
    UNION ALL
        SELECT c.payment_id,
            c.id || '-' || c.resolution
                || CASE WHEN c.closed_at IS NULL THEN '-proposed' ELSE '' END,
            c.refund_id, u.username,
            CASE WHEN c.closed_at IS NULL THEN 'proposed to close' ELSE 'closed' END,
            c.resolution, c.closing_note
        FROM refunds_case c JOIN refunds_user u ON u.id = c.closed_by_id
        WHERE c.resolution IN ('paid_another_way', 'not_owed')
            AND (c.closed_at IS NULL OR c.closed_at >= %s)
    )
    SELECT said.*, r.reference, r.amount_minor, r.currency, p.account_id AS account, p.provider_id
    FROM said JOIN refunds_refund r ON r.id = said.refund_id
    JOIN refunds_payment p ON p.id = said.payment_id
"""
# One that closed a case is told of above. 0.1.0 has no such table.
ADJUSTMENTS_SQL = """
    SELECT r.payment_id, u.username AS who,
        a.id || CASE WHEN a.confirmed_at IS NULL THEN '-proposed' ELSE '' END AS id,
        CASE WHEN a.confirmed_at IS NULL THEN 'proposed to record' ELSE 'recorded' END AS verb,
        a.kind AS resolution, a.note, r.reference, a.amount_minor - a.undone_minor AS amount_minor,
        a.currency, p.account_id AS account, p.provider_id
    FROM refunds_adjustment a JOIN refunds_refund r ON r.id = a.refund_id
    JOIN refunds_payment p ON p.id = r.payment_id JOIN refunds_user u ON u.id = a.recorded_by_id
    WHERE a.kind IN ('paid_another_way', 'waived') AND a.case_id IS NULL
        AND a.dismissed_at IS NULL AND a.undone_minor < a.amount_minor
        AND (a.confirmed_at IS NULL OR a.confirmed_at >= %s)
"""
# What it still remembered of a database that it had replaced itself.
EARLIER_SQL = """
    SELECT p.id AS payment_id, p.account_id AS account, p.provider_id,
        kept.key AS id, kept.value AS sentence
    FROM refunds_payment p, jsonb_each_text(p.lost_refusals) kept
"""


class Refusal(BaseModel):
    payment_id: UUID
    account: str
    provider_id: str
    id: str
    sentence: str


class Said(BaseModel):
    payment_id: UUID
    account: str
    provider_id: str
    id: str
    who: str
    verb: str
    resolution: str
    note: str
    reference: str
    amount_minor: int
    currency: str

    def refusal(self) -> Refusal:
        money = Money(self.amount_minor, self.currency)
        what = f"Before a restore, {self.who} {self.verb} {self.reference} ({money})"
        what += f" as {spoken(self.resolution)}" if self.resolution else ""
        return Refusal(**self.model_dump(), sentence=with_note(what, self.note))


def keep(unit: UnitOfWork, refusals: list[Refusal], accounts: dict[str, str]) -> dict[str, str]:
    """`accounts` maps its names to ours. Gives a sentence for each reference that is affected."""
    beside: dict[str, str] = {}
    for each in refusals:
        if each.account not in accounts:
            continue
        payment = unit.payments_named(accounts[each.account], [each.provider_id])[each.provider_id]
        if each.id in dict(refusals_on(payment)):
            continue
        record = payment.record
        record.lost_refusals = {**record.lost_refusals, each.id: each.sentence}
        for refund in payment.refunds:
            if is_unsettled(payment, refund):
                before = beside.get(refund.folded_reference, "")
                beside[refund.folded_reference] = f"{before} {each.sentence}".strip()
    return beside
