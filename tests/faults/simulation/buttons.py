"""The buttons that people press. Each writes in the record, and gives the call that it makes."""

from dataclasses import dataclass
from functools import partial

from refunds.models import Case, Finding, Refund
from refunds.services import approving, cases, findings
from tests.batches.files import imported


@dataclass
class Page:
    """One refund, as it was when someone opened it."""

    refund_id: object
    concerns: dict
    finding: object
    cases: dict  # The open ones, each with the version that its form sends.


def open_page(refund_id):
    waiting = Finding.objects.filter(refund=refund_id, confirmed_at=None, dismissed_at=None)
    open_cases = Case.objects.filter(refund=refund_id, closed_at=None).order_by("pk")
    return Page(
        refund_id=refund_id,
        concerns=Refund.objects.values_list("concerns", flat=True).get(pk=refund_id),
        finding=waiting.values_list("pk", flat=True).first(),
        cases={case: case.version for case in open_cases},
    )


def import_batch(world, amounts):
    intents = [world.new_intent(amount) for amount in amounts]
    total = sum(intent.money.minor for intent in intents)
    world.record.batch_totals |= {intent.reference: total for intent in intents}
    columns = ("reference", "account", "payment", "reason")
    rows = [
        {name: getattr(intent, name) for name in columns}
        | {"amount": intent.money.decimal, "currency": "USD"}
        for intent in intents
    ]
    return partial(imported, world.desk, rows)


def tick(world, person, refund_id, concerns):
    """Gives the tokens that the form sends."""
    world.approvers_asked[refund_id].add(person.pk)
    world.record.accepted[refund_id][person.pk] += concerns.values()
    return list(concerns)


def accept(world, person, page, *, by=approving.approve_refund, ticked=None):
    seen = tick(world, person, page.refund_id, page.concerns if ticked is None else ticked)
    return partial(by, refund_id=page.refund_id, actor=person, seen=seen)


def accept_without_seen(world, person, refund_id, *, by=approving.approve_refund):
    """As a program does that has just read the refund. Make the call at once."""
    tick(world, person, refund_id, open_page(refund_id).concerns)
    return partial(by, refund_id=refund_id, actor=person)


def reason_to_reject(world, person, refund_ids):
    note = world.new_note()
    for refund_id in refund_ids:
        world.record.rejections[refund_id].append((person.username, note))
    return {"actor": person, "note": note}


def reject(world, person, refund_id):
    reason = reason_to_reject(world, person, [refund_id])
    return partial(approving.reject_refund, refund_id=refund_id, **reason)


def record_finding(world, person, page, **claim):
    world.record.findings_given_up.add(page.finding)
    claim = {"outcome": "not_made", "evidence": world.new_note(), **claim}
    act = partial(findings.record_finding, refund_id=page.refund_id, actor=person)
    return partial(act, replaces=page.finding, **claim)


def propose_closing(world, person, page, case, resolution):
    note = world.new_note()
    world.record.proposals.add((str(case.pk), str(person.pk), resolution, note))
    return _on_case(cases.close_case, person, page, case, resolution=resolution, note=note)


def agree_and_close(world, person, page, case):
    proposal = str(case.pk), str(case.closed_by_id), case.resolution, case.closing_note
    world.record.agreements.add((proposal, str(person.pk)))
    return _on_case(cases.close_case, person, page, case, resolution=case.resolution)


def keep_open(person, page, case):
    return _on_case(cases.withdraw_closing, person, page, case)


def _on_case(act, person, page, case, **fields):
    return partial(act, case_id=case.pk, actor=person, seen=page.cases[case], **fields)
