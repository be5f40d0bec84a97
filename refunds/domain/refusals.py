"""People's word against paying: a rejection, "not owed" or "paid another way"."""

from collections.abc import Iterator

from refunds.domain.cases import Resolution
from refunds.domain.payment import Payment
from refunds.domain.states import spoken

MAX_NOTE_SHOWN = 300
MAX_REJECTIONS_SHOWN = 10  # The newest. Each is copied to every unsent refund of the payment.


def refusals_on(payment: Payment) -> Iterator[tuple[str, str]]:
    """Each one's id and sentence, under any reference. A proposal counts until it is withdrawn."""
    for case in payment.cases:
        if case.resolution in (Resolution.PAID_ANOTHER_WAY, Resolution.NOT_OWED):
            name = next(
                (r.reference for r in payment.refunds if r.id == case.refund_id), "a refund"
            )
            who = " and ".join(str(each) for each in (case.closed_by, case.seconded_by) if each)
            verb, suffix = ("closed", "") if case.closed_at else ("proposes to close", "-proposed")
            what = f"{who} {verb} {name} ({case.money}) as {spoken(case.resolution)}"
            yield f"{case.id}-{case.resolution}{suffix}", _with_note(what, case.closing_note)
    rejected = [refund for refund in payment.refunds if refund.rejected_by]
    rejected.sort(key=lambda refund: (refund.state_since, refund.id))
    for refund in rejected[-MAX_REJECTIONS_SHOWN:]:
        what = f"{refund.rejected_by} rejected {refund.reference} ({refund.money})"
        yield str(refund.id), _with_note(what, refund.rejection_note)


def _with_note(what: str, note: str) -> str:
    note = " ".join(note.split())
    if len(note) > MAX_NOTE_SHOWN:
        note = f"{note[:MAX_NOTE_SHOWN]}…"
    return f"{what}: “{note}”" if note else f"{what}, and gave no reason."
