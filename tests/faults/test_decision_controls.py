"""Each rule about people's decisions is switched off, to show that the simulation's judge notices.

Each control has a short story, told with the simulation's own buttons. With the rule in place,
the same story passes.
"""

from contextlib import suppress

import pytest

from refunds.domain import approval, concerns
from refunds.domain.closing import Meaning
from refunds.domain.errors import DeskError
from refunds.domain.money import Money
from refunds.models import Refund
from refunds.services import cases, findings, requesting
from tests.faults.simulation import buttons
from tests.faults.simulation.buttons import open_page
from tests.faults.simulation.decisions import DecisionJudge
from tests.faults.simulation.episode import fresh_world
from tests.faults.simulation.promises import read_rows


class Story:
    """On one payment of 250.00. Up to 20.00 is automatic, and over 100.00 takes two approvers."""

    def __init__(self, world):
        self.world, self.cast, self._judge = world, world.cast, DecisionJudge(world)
        self.payment = world.payments[0]
        world.payments = [self.payment]
        world.provider.clear_faults()

    def do(self, act):
        with suppress(DeskError):
            act()
        self.world.rows = read_rows()
        self._judge.after_step(self.world.rows, self.world.provider.all_refunds())

    def press(self, button, *arguments, **options):
        self.do(button(self.world, *arguments, **options))

    def work(self):
        while self.world.claim():
            while self.world.tasks:
                self.do(lambda: self.world.resume(self.world.tasks[0], stops=99))

    def request(self, amount):
        intent = self.world.new_intent(amount)
        self.do(lambda: requesting.request_refund(intent=intent, actor=self.cast.shop))
        return self.world.rows[-1].id

    def approve(self, refund, *people):
        self.work()
        for person in people or [self.cast.approver]:
            self.press(buttons.accept, person, open_page(refund))
        self.work()
        return refund

    def rejected(self, amount):
        refund = self.request(amount)
        self.press(buttons.reject, self.cast.second_approver, refund)
        return refund

    def sent(self, fault):
        self.world.provider.inject(fault)
        return self.approve(self.request("40.00"))

    def propose(self, person, page):
        self.press(buttons.propose_closing, person, page, *page.cases, "paid_another_way")

    def agree(self, person, page):
        self.press(buttons.agree_and_close, person, page, *page.cases)


def small_request_after_a_rejection(story):
    story.rejected("55.00")
    story.request("10.00")
    story.work()


def request_after_a_rejection(story):
    story.rejected("55.00")
    story.approve(story.request("60.00"))


def request_after_paying_another_way(story):
    failed = story.sent("fail_at_once")
    story.propose(story.cast.operator, open_page(failed))
    story.agree(story.cast.second_operator, open_page(failed))
    story.approve(story.request("40.00"))


def replacement_for_less(story):
    old, less = story.rejected("150.00"), Money(60_00, "USD")
    story.do(lambda: requesting.replace_refund(refund_id=old, actor=story.cast.shop, money=less))
    story.approve(story.world.rows[-1].id)


def replacement_of_a_batchs_row(story):
    story.press(buttons.import_batch, ["60.00", "60.00"])
    for row in story.world.rows:
        story.press(buttons.reject, story.cast.second_approver, row.id)
    first = story.world.rows[0].id
    story.do(lambda: requesting.replace_refund(refund_id=first, actor=story.cast.operator))
    story.approve(story.world.rows[-1].id)


def look_alike_that_one_approver_leaves_unticked(story):
    story.approve(story.request("100.00"))
    second = story.request("100.00")
    story.work()
    story.press(buttons.accept, story.cast.second_approver, open_page(second), ticked={})
    story.approve(second)


def rejection_while_a_page_is_open(story):
    page = open_page(story.request("60.00"))
    story.rejected("25.00")
    story.press(buttons.accept, story.cast.approver, page)
    story.work()


def approval_before_the_payment_is_read(story):
    story.world.provider.add_outside_refund(story.payment, 40_00)
    story.press(buttons.accept_without_seen, story.cast.approver, story.request("40.00"))
    story.work()


def two_proposals_at_once(story):
    page = open_page(story.sent("fail_at_once"))
    story.propose(story.cast.operator, page)
    story.propose(story.cast.second_operator, page)


def agreement_to_a_withdrawn_proposal(story):
    failed = story.sent("fail_at_once")
    story.propose(story.cast.operator, open_page(failed))
    page = open_page(failed)
    story.do(buttons.keep_open(story.cast.operator, page, *page.cases))
    story.agree(story.cast.second_operator, page)


def two_findings_at_once(story):
    page = open_page(story.sent("lost_request"))
    story.press(buttons.record_finding, story.cast.operator, page)
    story.press(buttons.record_finding, story.cast.second_operator, page)


def without_the_end_of_automatic_approval(monkeypatch):
    monkeypatch.setattr(concerns, "needs_a_person", lambda payment, refund: False)
    monkeypatch.setattr(concerns, "why_hold", lambda refund, concerns: "")


def without_showing_refusals(monkeypatch):
    monkeypatch.setattr(concerns, "refusals_on", lambda payment: [])


def without_inherited_approvers(monkeypatch):
    monkeypatch.setattr(approval, "approvals_to_replace", lambda earlier: 0)


def without_every_approver_accepting(monkeypatch):
    def accepted_by_nobody(refund, tokens):
        return [token for token in tokens if not refund.accepted_by.get(token)]

    monkeypatch.setattr(concerns, "unaccepted", accepted_by_nobody)


def without_asking_what_was_seen(monkeypatch):
    accept = concerns.with_acceptance

    def accept_all(refund, person_id, kinds, seen):
        return accept(refund, person_id, kinds, refund.concerns)

    monkeypatch.setattr(concerns, "with_acceptance", accept_all)


def without_asking_which_proposal(monkeypatch):
    def by_the_order_of_calls(call, *, waiting, **_):
        return Meaning.AGREES if waiting else Meaning.PROPOSES

    monkeypatch.setattr(cases, "meaning_of", by_the_order_of_calls)


def without_asking_which_finding(monkeypatch):
    record = findings.record_finding

    def replace_whatever_waits(*, refund_id, replaces, **claim):
        waiting = findings.waiting_finding(Refund(pk=refund_id))
        return record(refund_id=refund_id, replaces=waiting and waiting.pk, **claim)

    monkeypatch.setattr(findings, "record_finding", replace_whatever_waits)


CONTROLS = [
    (small_request_after_a_rejection, without_the_end_of_automatic_approval, "no person approved"),
    (request_after_a_rejection, without_showing_refusals, "A no sticks: 0 of 1 accepted"),
    (request_after_paying_another_way, without_showing_refusals, "A no sticks: 0 of 1 accepted"),
    (replacement_for_less, without_inherited_approvers, "1 approved what took 2 before"),
    (replacement_of_a_batchs_row, without_inherited_approvers, "1 approved what took 2 before"),
    (
        look_alike_that_one_approver_leaves_unticked,
        without_every_approver_accepting,
        "Only what was seen: 1 of 2 accepted",
    ),
    (rejection_while_a_page_is_open, without_asking_what_was_seen, "A no sticks: 0 of 1 accepted"),
    (approval_before_the_payment_is_read, without_asking_what_was_seen, "seen: 0 of 1 accepted"),
    (two_proposals_at_once, without_asking_which_proposal, "nobody had agreed to it"),
    (agreement_to_a_withdrawn_proposal, without_asking_which_proposal, "proposed by nobody"),
    (two_findings_at_once, without_asking_which_finding, "a finding was dismissed unread"),
]


@pytest.mark.parametrize(("tell", "switch_off", "breach"), CONTROLS)
def test_the_judge_sees_a_missing_rule(db, monkeypatch, tell, switch_off, breach):
    with fresh_world(seed=0) as world:
        tell(Story(world))

    switch_off(monkeypatch)
    with fresh_world(seed=0) as world, pytest.raises(AssertionError, match=breach):
        tell(Story(world))
