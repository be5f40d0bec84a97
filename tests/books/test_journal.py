import random
from datetime import timedelta

import pytest

from reconciliation.reports.importing import import_report
from refunds import clients
from refunds.services import lookups
from refunds.store import attempts
from refunds.store.commit import commit_on
from refunds.worker import resolver
from tests.support.books import movements
from tests.support.inbound import deliver


@pytest.mark.parametrize("provider_name", ["stripe", "adyen", "paypal"])
def test_the_journal_equals_the_providers_books_after_evidence_in_any_order(desk, tmp_path):
    for seed in range(10):
        dice = random.Random(seed)
        refund = desk.approved(f"{seed + 1}.00")
        evidence = live_through(desk, refund, dice, tmp_path)
        evidence += dice.sample(evidence, 2)
        dice.shuffle(evidence)
        for arrive in evidence:
            arrive()

        (made,) = desk.at_provider(refund)
        kinds = list(movements().filter(refund=refund).values_list("kind", flat=True))
        expected = [["refund"]] if made.status == "succeeded" else [[], ["refund", "reversal"]]
        assert sorted(kinds) in expected, f"seed {seed}"
        assert desk.state(refund) == made.status, f"seed {seed}"

    signed = (e.amount_minor * (1 if e.kind == "refund" else -1) for e in movements())
    paid = [made.amount_minor for made in desk.provider.all_refunds() if made.status == "succeeded"]
    assert sum(signed) == sum(paid) > 0


def live_through(desk, refund, dice, folder):
    """The refund is made, and may settle or fail. Gives all that was said of it, yet to arrive."""
    began_at, claimed = desk.clock.now(), lookups.read_unclaimed(refund.pk)
    check = lookups.read(claimed)
    open_attempt = commit_on(refund.pk, lambda unit, row: resolver.take_step(unit, row, check))
    fate = dice.choice([[], ["fail"], ["settle"], ["settle", "fail"]])
    if "settle" in fate:
        desk.provider.inject("stay_pending")
    reply = clients.adapter_for(desk.account).send(open_attempt.request, seconds_left=lambda: 30)
    evidence = []

    def on_record(record, *what):
        evidence.append(lambda: commit_on(refund.pk, lambda unit, row: record(unit, row, *what)))

    def look(number):
        desk.clock.advance(hours=1)
        on_record(lookups.record, lookups.read(claimed))
        path = folder / f"{refund.pk}-{number}.csv"
        path.write_text(desk.provider.settlement_report(began_at - timedelta(1), desk.clock.now()))
        if reply.refund.id in path.read_text():
            evidence.append(lambda: import_report(account=desk.account, path=path, actor=None))

    on_record(attempts.record_reply, open_attempt, reply)
    look(0)
    for number, change in enumerate(fate, start=1):
        getattr(desk.provider, change)(reply.refund.id)
        look(number)
    hooks = desk.provider.take_webhooks()
    return evidence + [lambda hook=hook: deliver(desk, [hook]) for hook in hooks]
