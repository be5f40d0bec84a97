"""A balance that is not zero has work scheduled, or one of these cases."""

from collections.abc import Callable, Iterator

from refunds.domain.balance import Balance, balance_of, on_its_way, tries_at
from refunds.domain.cases import STILL_OWED, CaseKind, CaseSpec
from refunds.domain.payment import Payment
from refunds.domain.rows import Case, Refund
from refunds.domain.states import LIVE, REPLACEABLE, State, spoken


def due(
    payment: Payment, *, duplicates_on: Callable[[Payment], Iterator[CaseSpec]]
) -> Iterator[CaseSpec]:
    """With the duplicates whose money is not yet recovered or written off."""
    duplicates: list[CaseSpec] = []
    for linked in payment.with_linked():
        found = [spec for spec in duplicates_on(linked) if not _is_made_good(linked, spec.refund)]
        duplicates += found
        yield from found if linked is payment else ()
    for refund in payment.refunds:
        if refund.rest_of or payment.generations_of(refund)[-1] is not refund:
            continue
        balance, tries = balance_of(payment, refund), tries_at(payment, refund)
        ids = {each.id for each in tries}
        cases = [c for each in payment.with_linked() for c in each.cases if c.refund_id in ids]
        closed = [case for case in cases if case.was_closed_by_hand]
        yield from _still_owed(payment, balance, tries, closed)
        doubles = list(_paid_after_settling(payment, balance, tries, closed))
        yield from doubles
        doubles += [spec for spec in duplicates if spec.refund and spec.refund.id in ids]
        is_shown = {spec.subject for spec in doubles} - {case.subject for case in closed}
        if balance.outstanding < 0 and not is_shown:
            money = balance.money(-balance.outstanding)
            summary = f"The customer has had {money} more than was owed."
            yield CaseSpec(CaseKind.OVERPAID, str(tries[0].id), summary, money, refund)


def why_ended(payment: Payment, case: Case, refund: Refund) -> str | None:
    """For a case that is no longer due, if the balance is why."""
    if case.kind == CaseKind.OVERPAID:
        return "The customer is no longer overpaid."
    if case.kind == CaseKind.DUPLICATE and _is_made_good(payment, refund):
        return "What was overpaid has been recovered or written off."
    if case.kind in STILL_OWED:
        balance = balance_of(payment, refund)
        if balance.outstanding <= 0 and balance.settled > balance.paid:
            return "Adjustments have settled what was owed."
        if case.kind == CaseKind.UNDERPAID:
            return "Another refund covers the rest."
    return None


def outgrows_proposal(case: Case, spec: CaseSpec) -> bool:
    """A closing settles all that is outstanding, and its proposer saw less than is owed now."""
    if not (case.kind in STILL_OWED and case.closed_by_id and case.money and spec.money):
        return False
    return spec.money.currency != case.money.currency or spec.money.minor > case.money.minor


def _still_owed(
    payment: Payment, balance: Balance, tries: list[Refund], closed: list[Case]
) -> Iterator[CaseSpec]:
    """A replacement covers the debt once it is approved, and only as far as its amount goes."""
    closings = sum(case.kind in STILL_OWED for case in closed)
    failed = next((each for each in reversed(tries) if each.state == State.FAILED), None)
    money = balance.money(balance.outstanding - on_its_way(tries))
    if failed and not balance.owed and not closings:  # A mistake to correct, with nothing owed.
        money = failed.money
    if money.minor <= 0:
        return
    here = [each for each in tries if each in payment.refunds]
    subject_of = next((each for each in reversed(here) if each.state in REPLACEABLE), here[-1])
    summary = f"{money} of {balance.money(balance.owed)} is still owed."
    kind, subject = CaseKind.UNDERPAID, str(tries[0].id)
    if failed:
        kind = CaseKind.LATE_FAILURE if failed.has_succeeded else CaseKind.FAILED
        subject = str(failed.id)
        summary = failed.failure if money == failed.money else f"{summary} {failed.failure}"
    # A case that people closed stays closed, and one stays on its payment. So these are new ones.
    subject += f":{closings}" if closings else ""
    subject += "" if (failed or tries[0]) in here else f":{payment.record.id}"
    yield CaseSpec(kind, subject, summary, money, subject_of)


def _paid_after_settling(
    payment: Payment, balance: Balance, tries: list[Refund], closed: list[Case]
) -> Iterator[CaseSpec]:
    """People settled the debt some other way, and then the provider showed a refund as made."""
    how = next((f"closed as {spoken(c.resolution)}" for c in closed if c.kind in STILL_OWED), "")
    pending = on_its_way(each for each in tries if each.state == State.PENDING)
    if balance.settled == balance.paid or balance.outstanding >= pending:
        return
    proofs = [(p, each) for each in tries if each.state in LIVE and (p := payment.proof_of(each))]
    if proofs:
        proof, refund = max(proofs, key=lambda pair: (pair[0].learned_at, pair[0].id))
        summary = f"It was {how or 'settled by an adjustment'}, yet was made: {proof.provider_id}."
        money = balance.money(pending - balance.outstanding)
        yield CaseSpec(CaseKind.DUPLICATE, str(proof.id), summary, money, refund)


def _is_made_good(payment: Payment, refund: Refund | None) -> bool:
    if refund is None:
        return False
    balance, tries = balance_of(payment, refund), tries_at(payment, refund)
    rows = (row for each in tries for row in payment.provider_refunds_for(each))
    is_all_counted = sum(row.amount_minor for row in rows if row.is_live) == balance.paid
    return balance.excess > 0 and balance.outstanding >= 0 and is_all_counted
