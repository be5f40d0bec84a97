"""People settle one debt at once, each on a connection of their own."""

from functools import partial

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import Conflict
from refunds.models import Balance
from refunds.services import adjustments, lookups, requesting
from refunds.worker import resolver
from tests.faults.matrix import race

pytestmark = pytest.mark.usefixtures("transactional_db")
WIRE = {"kind": "paid_another_way", "method": "bank_transfer", "amount": "100.00", "note": "Wired"}


def wire(refund, actor, **terms):
    return partial(adjustments.record_adjustment, refund_id=refund.pk, actor=actor, **WIRE, **terms)


def confirm_what_was_recorded(desk, results):
    for each in results:
        if isinstance(each, adjustments.Recorded):
            confirm = partial(adjustments.confirm_adjustment, adjustment_id=each.adjustment.pk)
            people = desk.cast.approver, desk.cast.second_approver
            race(*(partial(confirm, actor=person) for person in people))


def assert_the_customer_has_it_once(desk):
    desk.work()
    by_provider = sum(each.amount_minor for each in desk.provider.all_refunds())
    assert by_provider + Balance.objects.get().paid_another_way_minor == 100_00
    assert list(find_breaches()) == []


def test_two_transfers_and_a_replacement_settle_the_debt_once(desk):
    refund, cast = desk.sent(fault="refuse"), desk.cast
    results = race(
        wire(refund, cast.operator, external_reference="A"),
        wire(refund, cast.second_operator, external_reference="B"),
        partial(requesting.replace_refund, refund_id=refund.pk, actor=cast.requester),
    )
    assert sum(isinstance(each, Conflict) for each in results[:2]) == 1
    confirm_what_was_recorded(desk, results)
    assert_the_customer_has_it_once(desk)


def test_a_transfer_that_meets_the_send_is_refused_or_stops_it(desk):
    refund = desk.approved()
    send = partial(resolver.advance, lookups.read_unclaimed(refund.pk))
    confirm_what_was_recorded(desk, race(wire(refund, desk.cast.operator), send))
    assert_the_customer_has_it_once(desk)
