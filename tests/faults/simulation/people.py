"""What people decide. Each acts on a page, which may have been open for a long time."""

from functools import partial

from refunds.domain.money import Money
from refunds.models import Batch
from refunds.queries import batches
from refunds.services import approving, requesting
from refunds.services.batches import deciding
from refunds.tasks import carry_out_decisions
from tests.faults.simulation import buttons
from tests.faults.simulation.moves import AMOUNTS, move, provider_refunds_for
from tests.faults.simulation.promises import ENDED

by_a_person = partial(move, is_decision=True)


def _page(world, subject, open_page=buttons.open_page):
    """Often the one that was last opened, whatever has happened since."""
    if subject in world.pages and world.dice.random() < 0.35:
        world.stale_pages += world.pages[subject] != open_page(subject)
    else:
        world.pages[subject] = open_page(subject)
    return world.pages[subject]


@by_a_person(1)
def open_pages(world):
    unfinished = [row for row in world.rows if row.state not in ENDED or row.cases]
    world.pages |= {row.id: buttons.open_page(row.id) for row in unfinished}
    return unfinished and f"open {len(unfinished)} page(s)"


def _some(world, concerns, *, share):
    return {token: said for token, said in concerns.items() if world.dice.random() < share}


def _accept(world, row, act):
    person = world.dice.choice(world.approvers)
    name = f"{person}: {act.__name__} {row.key[:6]}"
    if world.dice.random() < 0.25:
        press = buttons.accept_without_seen(world, person, row.id, by=act)
        return world.run(f"{name} without seen", press)
    page = _page(world, row.id)
    ticked = _some(world, page.concerns, share=world.dice.choice([1, 1, 1, 0.5]))
    return world.start(name, buttons.accept(world, person, page, by=act, ticked=ticked))


@move(40)
def approve(world):
    row = world.pick("awaiting_approval")
    return row and _accept(world, row, approving.approve_refund)


@by_a_person(5)
def release(world):
    held = [row for row in world.rows if row.hold]
    return held and _accept(world, world.dice.choice(held), approving.release_refund)


@by_a_person(1)
def reject(world):
    """Now and then from a page that still shows it as waiting."""
    late = ("approved", "sending", "unknown") if world.dice.random() < 0.2 else ()
    if row := world.pick("awaiting_approval", *late):
        press = buttons.reject(world, world.dice.choice(world.approvers), row.id)
        return world.start(f"reject {row.key[:6]}", press)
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
    amounts = world.dice.choices(AMOUNTS[:6], k=2)
    return world.run("import a batch", buttons.import_batch(world, amounts))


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
    person = world.dice.choice(world.approvers)
    if world.dice.random() < 0.2:
        reason = buttons.reason_to_reject(world, person, page)
        return world.start("reject a batch", deciding.reject_batch, batch_id=batch_id, **reason)
    seen, share = [], world.dice.choice([1, 1, 0])
    for refund_id, exceptions in page.items():
        seen += buttons.tick(world, person, refund_id, _some(world, exceptions, share=share))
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
    claim = {"outcome": "not_made"}
    for made in provider_refunds_for(world, row.key):
        if made.status == "succeeded" and world.dice.random() < 0.6:
            claim |= {"outcome": "made", "provider_refund_id": made.id}
    press = buttons.record_finding(world, _an_operator(world), _page(world, row.id), **claim)
    return world.start(f"find {claim['outcome']}", press)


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
    if not case.closed_by_id:
        choices = ["paid_another_way", "not_owed"] if "fail" in case.kind else ["reviewed"]
        press = buttons.propose_closing(world, person, page, case, world.dice.choice(choices))
        return world.start(f"{person}: propose to close {case.kind}", press)
    if world.dice.random() < 0.3:
        return world.start("keep a case open", buttons.keep_open(person, page, case))
    press = buttons.agree_and_close(world, person, page, case)
    return world.start(f"{person}: agree to close {case.kind}", press)
