"""Any order of sends, returns, replacements, adjustments, late originals and outside refunds.

The oracle is `Debt`. It knows what people agreed to and what the provider's books hold, and uses
none of the desk's rules.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain import adjustments as rules
from refunds.domain.errors import DeskError
from refunds.domain.money import Money
from refunds.models import Account, Balance, Case, JournalEntry, Refund
from refunds.services import accounts, adjustments, approving, findings, lookups, requesting

SEEDS, STEPS = range(6), 45
AMOUNTS = (20_00, 50_00, 50_00, 80_00)
ENDED = ("failed", "rejected", "cancelled")
SIGNS = {"paid_another_way": -1, "waived": -1, "recovered": 1, "written_off": 1}


@dataclass
class Agreed:
    kind: str
    minor: int
    method: str = ""
    external_reference: str = ""


@dataclass
class Debt:
    reference: str
    stem: str
    approved: dict = field(default_factory=dict)  # The amount of each try that stands, by key.
    agreed: list = field(default_factory=list)

    @property
    def owed(self):
        return max(self.approved.values(), default=0)

    def made(self, books, *statuses):
        own = (each for each in books if each.marker.startswith(self.stem))
        return sum(each.amount_minor for each in own if each.status in statuses)

    def outstanding(self, books):
        adjusted = sum(SIGNS[each.kind] * each.minor for each in self.agreed)
        return self.owed - self.made(books, "succeeded") + adjusted

    def follow_returns(self, books):
        returned = {each.id for each in books if each.status == "failed"}
        self.agreed = [each for each in self.agreed if each.external_reference not in returned]
        for each in self.agreed:
            if each.kind == "written_off":
                each.minor -= min(each.minor, max(0, self.outstanding(books)))


class Story:
    """Each step acts on one reference, and gives something true if it could be tried."""

    def __init__(self, desk, seed):
        self.desk, self.cast, self.provider = desk, desk.cast, desk.provider
        self.dice = random.Random(seed)
        self.payments = [desk.payment("9000.00") for _ in range(2)]
        self.waiting, self.done, self.debts = [], [], []
        for payment in (self.payments[0], self.dice.choice([*self.payments, "pi_mistyped"])):
            first = desk.request("50.00", payment=payment)
            self.debts.append(Debt(first.reference, first.key[:32]))

    def play(self):
        steps = [step for step, weight in self.WEIGHTS.items() for _ in range(weight)]
        while len(self.done) < STEPS:
            step, self.debt = self.dice.choice(steps), self.dice.choice(self.debts)
            try:
                told = step(self)
            except DeskError:
                told = "refused"
            if told:
                self.done.append(told)
                print(self.debt.reference, step.__name__, told)
                self.catch_up()
                self.compare()
        assert list(find_breaches()) == []

    def tries(self, debt=None):
        return list(Refund.objects.filter(reference=(debt or self.debt).reference).order_by("pk"))

    def pick(self, *states):
        return next((each for each in self.tries() if each.state in states), None)

    def approve(self):
        if refund := self.pick("awaiting_approval"):
            self.desk.approve(refund)
            self.debt.approved[refund.key] = refund.amount_minor
            return "approved"
        return None

    def release(self):
        if Account.objects.get(pk=self.desk.account).paused:
            accounts.resume_account(name=self.desk.account, actor=self.cast.operator)
            return "resumed"
        if (refund := self.pick("approved")) and refund.hold:
            approving.release_refund(refund_id=refund.pk, actor=self.cast.approver)
            return "released"
        return None

    def cancel(self):
        if refund := self.pick("awaiting_approval", "approved"):
            approving.cancel_refund(refund_id=refund.pk, actor=self.cast.operator)
            self.debt.approved.pop(refund.key, None)
            return "cancelled"
        return None

    def send(self):
        if (refund := self.pick("approved")) and not refund.hold:
            faults = [
                "fail_at_once",
                "already_refunded",
                "cached_500",
                "lost_reply",
                "stay_pending",
            ]
            if fault := self.dice.choice([None, None, None, *faults]):
                self.provider.inject(fault)
            self.work()
            self.provider.clear_faults()
            return "sent"
        return None

    def work(self):
        before = self.provider.all_refunds()
        self.desk.work(minutes=1)
        for debt in self.debts:
            for refund in self.tries(debt):
                if (refund.payment_reference, refund.state) == ("pi_mistyped", "failed"):
                    debt.approved.pop(refund.key, None)
            new = self.provider.all_refunds()[len(before) :]
            sent = debt.made(new, "pending", "succeeded", "failed")
            room = debt.outstanding(before) - debt.made(before, "pending")
            assert not sent or sent <= room, f"paid past what is owed: {sent} of {room}"
            proposed = [agreed for _, of, agreed in self.waiting if of is debt]
            assert not sent or all(SIGNS[a.kind] > 0 for a in proposed), f"paid past {proposed}"

    def find_not_made(self):
        if refund := self.pick("unknown"):
            claim = {"outcome": "not_made", "evidence": "Asked the provider"}
            found = findings.record_finding(refund_id=refund.pk, actor=self.cast.operator, **claim)
            self.desk.clock.advance(hours=26)
            findings.confirm_finding(finding_id=found.pk, actor=self.cast.approver)
            return "found not made"
        return None

    def replace(self):
        if (last := self.tries()[-1]).state in ENDED:
            left = self.debt.outstanding(self.provider.all_refunds())
            minor = self.dice.choice([*AMOUNTS, *[left] * 3 * (left > 0)])
            keeps = last.payment_reference in self.payments and self.dice.random() < 0.6
            new = requesting.replace_refund(
                refund_id=last.pk,
                actor=self.cast.operator,
                money=Money(minor, "USD"),
                payment=None if keeps else self.dice.choice(self.payments),
            ).refund
            return "replaced" if new.payment_id == last.payment_id else "corrected"
        return None

    def record(self):
        books, last = self.provider.all_refunds(), self.tries()[-1]
        if not (left := self.debt.outstanding(books)):
            return None
        is_sensible = self.dice.random() < 0.9
        kinds = [kind for kind, sign in SIGNS.items() if (sign * left < 0) == is_sensible]
        agreed = Agreed(self.dice.choice(kinds), self.dice.choice([abs(left), 10_00, 20_00]))
        if agreed.kind in ("paid_another_way", "recovered"):
            agreed.method = "bank_transfer"
        outside = [r for r in books if not r.marker and r.payment_id == last.payment_reference]
        if agreed.kind == "paid_another_way" and outside and self.dice.random() < 0.7:
            agreed.method, agreed.external_reference = (
                "outside_refund",
                self.dice.choice(outside).id,
            )
        return self.propose(agreed)

    def propose(self, agreed):
        recorded = adjustments.record_adjustment(
            refund_id=self.tries()[-1].pk,
            actor=self.cast.operator,
            kind=agreed.kind,
            amount=Money(agreed.minor, "USD").decimal,
            note=f"Step {len(self.done)}",
            method=agreed.method,
            external_reference=agreed.external_reference,
        )
        if recorded.is_new:
            self.waiting.append((recorded.adjustment.pk, self.debt, agreed))
        return "recorded"

    def answer(self):
        if self.waiting:
            pk, debt, agreed = self.waiting.pop(self.dice.randrange(len(self.waiting)))
            try:
                adjustments.confirm_adjustment(adjustment_id=pk, actor=self.cast.approver)
            except DeskError:
                adjustments.dismiss_adjustment(adjustment_id=pk, actor=self.cast.approver)
                return "dismissed"
            left = debt.outstanding(self.provider.all_refunds())
            assert agreed.minor <= -SIGNS[agreed.kind] * left, "adjusted past the balance"
            debt.agreed.append(agreed)
            return "applied" if agreed.external_reference else agreed.kind
        return None

    def settle_or_return(self):
        if live := [each for each in self.provider.all_refunds() if each.status != "failed"]:
            made = self.dice.choice(live)
            if made.status == "pending" and self.dice.random() < 0.7:
                self.provider.settle(made.id)
                return "settled"
            self.provider.fail(made.id)
            return "returned"
        return None

    def late_original(self):
        """The provider makes a try that it seemed not to. The worker may come before any news."""
        made = {each.marker for each in self.provider.all_refunds()}
        unmade = [r for r in self.tries()[:-1] if r.attempts_made and r.key not in made]
        if unmade:
            late = self.dice.choice(unmade)
            name, minor = late.payment_reference, late.amount_minor
            self.provider.add_outside_refund(name, minor, marker=late.key)
            self.work()
            return "late original"
        return None

    def refund_outside(self):
        self.provider.add_outside_refund(self.dice.choice(self.payments), self.dice.choice(AMOUNTS))
        return "outside"

    WEIGHTS = {
        **{approve: 12, send: 12, replace: 12, find_not_made: 8, late_original: 6, answer: 6},
        **{release: 5, record: 3, settle_or_return: 2, cancel: 1, refund_outside: 1},
    }

    def catch_up(self):
        for payment in self.payments:
            lookups.look_up_payment(account=self.desk.account, payment_id=payment, options={})

    def compare(self):
        books, expected = self.provider.all_refunds(), Counter()
        for debt in self.debts:
            debt.follow_returns(books)
            left, stored = debt.outstanding(books), Balance.objects.get(reference=debt.reference)
            figures = stored.owed_minor, stored.paid_minor, stored.outstanding_minor
            assert figures == (debt.owed, debt.made(books, "succeeded"), left), debt
            self.compare_cases(debt, left)
            expected["Refunds payable"] -= max(0, left)
            expected["Refunds receivable"] += max(0, -left)
            for each in debt.agreed:
                expected["Bank"] += SIGNS[each.kind] * each.minor * (each.method == "bank_transfer")
                expected["Bad debts"] += each.minor * (each.kind == "written_off")
        paid_out = sum(each.amount_minor for each in books if each.status == "succeeded")
        expected[f"{self.desk.account} clearing"] = -paid_out
        booked = Counter()
        for entry in JournalEntry.objects.all():
            booked[entry.debit_account] += entry.amount_minor
            booked[entry.credit_account] -= entry.amount_minor
        assert {name: booked[name] for name in expected} == dict(expected)

    def compare_cases(self, debt, left):
        tries = self.tries(debt)
        cases = Case.objects.filter(refund__in=tries, closed_at=None).exclude(kind="outside_refund")
        kinds = set(cases.values_list("kind", flat=True))
        coming = sum(r.amount_minor for r in tries if r.state in ("approved", "unknown", "pending"))
        if left < 0 or left > coming:
            assert kinds, f"{left} is outstanding with no case: {debt}"
        if debt.owed and left <= 0:
            assert not kinds & {"failed", "late_failure"}, f"a case says that it is owed: {debt}"


@pytest.mark.parametrize("seed", SEEDS)
def test_balance_cases_and_journal_agree_with_the_provider_after_every_step(desk, seed):
    story = Story(desk, seed)

    story.play()

    assert "sent" in story.done


def test_without_the_cap_on_a_replacement_the_oracle_sees_too_much_paid(desk, monkeypatch):
    monkeypatch.setattr(rules, "why_more_than_owed", lambda *_, **__: None)
    story = Story(desk, seed=0)
    story.debt = story.debts[0]
    story.approve()
    desk.provider.inject("fail_at_once")
    story.work()
    story.propose(Agreed("waived", 20_00))
    story.answer()
    whole = {"refund_id": story.tries()[0].pk, "money": Money(50_00, "USD")}
    requesting.replace_refund(actor=desk.cast.operator, **whole)
    story.approve()

    with pytest.raises(AssertionError, match="paid past what is owed"):
        story.work()
