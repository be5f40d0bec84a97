"""What people decide. Each acts on a page, which may have been open for a long time."""

from dataclasses import dataclass
from functools import partial

from reconciliation.jobs.batches import carry_out_decisions
from refunds.domain.money import Money
from refunds.models import Batch, Case, Finding, Refund
from refunds.operations import approving, cases, findings, requesting
from refunds.operations.batches import deciding
from refunds.queries import batches
from tests.batches.files import imported
from tests.faults.simulation.moves import AMOUNTS, made_for, move
from tests.faults.simulation.promises import ENDED

by_a_person = partial(move, is_decision=True)
_CASE_SHOWN = ("pk", "kind", "closed_by_id", "resolution", "closing_note")


@dataclass
class Page:
    """One refund, as it was when someone opened it."""

    concerns: dict
    finding: object
    cases: list  # The open ones, each with the closing that was proposed, if any.


def _open(refund_id):
    waiting = Finding.objects.filter(refund=refund_id, confirmed_at=None, dismissed_at=None)
    open_cases = Case.objects.filter(refund=refund_id, closed_at=None).order_by("pk")
    return Page(
        concerns=Refund.objects.values_list("concerns", flat=True).get(pk=refund_id),
        finding=waiting.values_list("pk", flat=True).first(),
        cases=list(open_cases.values_list(*_CASE_SHOWN, named=True)),
    )


def _page(world, subject, open_page=_open):
    """Often the one that was last opened, whatever has happened since."""
    if subject in world.pages and world.dice.random() < 0.35:
        world.stale_pages += world.pages[subject] != open_page(subject)
    else:
        world.pages[subject] = open_page(subject)
    return world.pages[subject]


@by_a_person(1)
def open_pages(world):
    unfinished = [row for row in world.rows if row.state not in ENDED or row.cases]
    world.pages |= {row.id: _open(row.id) for row in unfinished}
    return unfinished and f"open {len(unfinished)} page(s)"


def _tick(world, person, refund_id, concerns, *, share):
    """Gives the tokens that the form sends."""
    ticked = [token for token in concerns if world.dice.random() < share]
    world.approvers_asked[refund_id].add(person.pk)
    world.record.accepted[refund_id][person.pk] += [concerns[token] for token in ticked]
    return ticked


def _accept(world, row, act):
    person = world.dice.choice(world.approvers)
    act = partial(act, refund_id=row.id, actor=person)
    name = f"{person}: {act.func.__name__} {row.key[:6]}"
    if world.dice.random() < 0.25:  # A program that reads the refund, and then sends no `seen`.
        _tick(world, person, row.id, _open(row.id).concerns, share=1)
        return world.run(f"{name} without seen", act)
    concerns, share = _page(world, row.id).concerns, world.dice.choice([1, 1, 1, 0.5])
    return world.start(name, act, seen=_tick(world, person, row.id, concerns, share=share))


@move(40)
def approve(world):
    row = world.pick("awaiting_approval")
    return row and _accept(world, row, approving.approve_refund)


@by_a_person(5)
def release(world):
    held = [row for row in world.rows if row.hold]
    return held and _accept(world, world.dice.choice(held), approving.release_refund)


def _reason_to_reject(world, refund_ids):
    person, note = world.dice.choice(world.approvers), world.new_note()
    for refund_id in refund_ids:
        world.record.rejections[refund_id].append((person.username, note))
    return {"actor": person, "note": note}


@by_a_person(2)
def reject(world):
    """Now and then from a page that still shows it as waiting."""
    late = ("approved", "sending", "unknown") if world.dice.random() < 0.2 else ()
    if row := world.pick("awaiting_approval", *late):
        act = partial(approving.reject_refund, **_reason_to_reject(world, [row.id]))
        return world.start(f"reject {row.key[:6]}", act, refund_id=row.id)
    return None


@by_a_person(0.5)
def cancel(world):
    row = world.pick("awaiting_approval", "approved", "sending", "unknown")
    act = partial(approving.cancel_refund, actor=world.dice.choice(world.approvers))
    return row and world.start(f"cancel {row.key[:6]}", act, refund_id=row.id)


@by_a_person(4)
def replace(world):
    newest = {row.reference: row for row in world.rows}.values()
    ended = [row for row in newest if row.state in ENDED[1:]]
    if ended and world.dice.random() < 0.8:
        row = world.dice.choice(ended)
    elif world.dice.random() > 0.2 or not (row := world.pick(*ENDED[1:], "unknown")):
        return None
    money = world.dice.choice([None, Money.parse(world.dice.choice(AMOUNTS), "USD")])
    act = partial(requesting.replace_refund, actor=world.cast.operator, money=money)
    return world.start(f"replace {row.key[:6]}", act, refund_id=row.id)


@by_a_person(0.7)
def import_batch(world):
    if len(world.intents) + 2 > world.most_references:
        return None
    intents = [world.new_intent(world.dice.choice(AMOUNTS[:6])) for _ in range(2)]
    total = sum(intent.money.minor for intent in intents)
    world.record.batch_totals |= {intent.reference: total for intent in intents}
    columns = ("reference", "account", "payment", "reason")
    rows = [
        {name: getattr(intent, name) for name in columns}
        | {"amount": intent.money.decimal, "currency": "USD"}
        for intent in intents
    ]
    return world.run("import a batch", partial(imported, world.desk, rows))


def _open_batch(batch_id):
    awaiting = batches.awaiting(Batch.objects.get(pk=batch_id))
    page = {pk: {} for pk in awaiting.refunds.order_by("pk").values_list("pk", flat=True)}
    for exception in awaiting.exceptions:
        page[exception.refund.pk][exception.id] = exception.sentence
    return page


@by_a_person(8)
def decide_batch(world):
    waiting = [row.batch for row in world.rows if row.batch and row.state == "awaiting_approval"]
    if not waiting:
        return None
    page = _page(world, batch_id := world.dice.choice(waiting), _open_batch)
    if world.dice.random() < 0.25:
        reason = _reason_to_reject(world, page)
        return world.start("reject a batch", deciding.reject_batch, batch_id=batch_id, **reason)
    person, share = world.dice.choice(world.approvers), world.dice.choice([1, 1, 0])
    seen = [id for pk in page for id in _tick(world, person, pk, page[pk], share=share)]
    act = partial(deciding.approve_batch, batch_id=batch_id, actor=person, seen=seen)
    return world.start(f"{person}: approve a batch", act)


@move(2)
def carry_out_batch_decisions(world):
    is_due = world.record.batch_totals and deciding.due_decisions().exists()
    return is_due and world.start("carry out batch decisions", carry_out_decisions)


def _an_operator(world):
    return world.dice.choice([world.cast.operator, world.cast.second_operator])


@move(6)
def record_finding(world):
    """A claim of "not made" is a guess. A claim of "made" is true."""
    if not (row := world.pick("unknown", *([] if world.can.has_lookup else ["pending"]))):
        return None
    claim = {"outcome": "not_made", "evidence": world.new_note()}
    for made in made_for(world, row.key):
        if made.status == "succeeded" and world.dice.random() < 0.6:
            claim |= {"outcome": "made", "provider_refund_id": made.id}
    shown = _page(world, row.id).finding
    world.record.findings_given_up.add(shown)
    act = partial(findings.record_finding, actor=_an_operator(world), replaces=shown, **claim)
    return world.start(f"find {claim['outcome']}", act, refund_id=row.id)


@by_a_person(3)
def close_case(world):
    """Propose a closing, or answer the proposal that is on the page."""
    closable = {"failed", "late_failure", "duplicate", "mismatch", "outside_refund", "dispute"}
    if not (rows := [row for row in world.rows if closable & set(row.cases)]):
        return None
    page = _page(world, world.dice.choice(rows).id)
    if not (shown := [case for case in page.cases if case.kind in closable]):
        return None
    case, person = world.dice.choice(shown), _an_operator(world)
    on_the_case = {"case_id": case.pk, "actor": person}
    if not case.closed_by_id:
        choices = ["paid_another_way", "not_owed"] if "fail" in case.kind else ["reviewed"]
        resolution, note = world.dice.choice(choices), world.new_note()
        world.record.proposals.add((str(case.pk), str(person.pk), resolution, note))
        act = partial(cases.close_case, resolution=resolution, note=note, **on_the_case)
        return world.start(f"{person}: propose to close {case.kind}", act)
    if world.dice.random() < 0.3:
        return world.start("keep a case open", cases.withdraw_closing, **on_the_case)
    proposal = str(case.pk), str(case.closed_by_id), case.resolution, case.closing_note
    world.record.agreements.add((proposal, str(person.pk)))
    return world.start(f"{person}: agree to close {case.kind}", cases.close_case, **on_the_case)
