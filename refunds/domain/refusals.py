"""What counts as people saying no to a payment's refunds, and how approvers are told of it."""

from collections.abc import Iterator

from refunds.domain.balance import SETTLES_DEBT
from refunds.domain.cases import Resolution
from refunds.domain.payment import Payment
from refunds.domain.rights import Actor, Role
from refunds.domain.rows import Refund
from refunds.domain.states import State, spoken

MAX_NOTE_SHOWN = 300
SHOWN_AT_EACH_END = 5  # The oldest and the newest. Each is copied to every unsent refund.


def cancelling_is_a_no(refund: Refund, actor: Actor) -> bool:
    """Always, unless a requester withdraws what nobody else has had a say in."""
    was_held = refund.hold or refund.restore_hold or refund.accepted_by
    is_shared = refund.approvals_given or was_held or refund.batch_id
    return bool(is_shared) or actor.has_role(Role.OPERATOR, Role.APPROVER)


def refusals_on(payment: Payment) -> Iterator[tuple[str, str]]:
    """The id and sentence of each, under any reference. A proposal counts until it is withdrawn."""
    yield from payment.record.lost_refusals.items()
    for case in payment.cases:
        if case.resolution in (Resolution.PAID_ANOTHER_WAY, Resolution.NOT_OWED):
            name = owed.reference if (owed := payment.refund_of(case)) else "a refund"
            who = " and ".join(str(each) for each in (case.closed_by, case.seconded_by) if each)
            verb, suffix = ("closed", "") if case.closed_at else ("proposes to close", "-proposed")
            what = f"{who} {verb} {name} ({case.money}) as {spoken(case.resolution)}"
            yield f"{case.id}-{case.resolution}{suffix}", with_note(what, case.closing_note)
    names = {refund.id: refund.reference for refund in payment.refunds}
    for each in payment.adjustments:
        if each.kind in SETTLES_DEBT and not each.case_id:  # Its case has said it, above.
            what = f"{each.money} of {names[each.refund_id]} was {spoken(each.kind)}"
            if each.is_waiting:
                yield f"{each.id}-proposed", with_note(f"Somebody says that {what}", each.note)
            elif each.standing_minor:
                yield str(each.id), with_note(what, each.note)
    for refund in payment.refunds:
        if doubt := why_failure_is_doubted(payment, refund):
            yield f"{refund.id}-retraction-proposed", doubt
    stopped = [refund for refund in payment.refunds if refund.rejected_by]
    stopped.sort(key=lambda refund: (refund.state_since, refund.id))
    between = stopped[SHOWN_AT_EACH_END:-SHOWN_AT_EACH_END]
    for refund in stopped:
        if refund not in between:
            verb = "cancelled" if refund.state == State.CANCELLED else "rejected"
            what = f"{refund.rejected_by} {verb} {refund.reference} ({refund.money})"
            yield str(refund.id), with_note(what, refund.rejection_note)
    if between:
        what = f"People rejected or cancelled {len(between)} more. Each one's page says why"
        yield f"more-{len(between)}", with_note(what, ", ".join(r.reference for r in between))


def why_failure_is_doubted(payment: Payment, refund: Refund) -> str:
    """Somebody wants to retract the "not made" that it failed by, so it may have been paid."""
    rests_on_finding = refund.state == State.FAILED and payment.proof_of(refund) is None
    return refund.proposed_retraction if rests_on_finding else ""


def with_note(what: str, note: str) -> str:
    note = " ".join(note.split())
    if len(note) > MAX_NOTE_SHOWN:
        note = f"{note[:MAX_NOTE_SHOWN]}…"
    return f"{what}: “{note}”" if note else f"{what}, and gave no reason."
