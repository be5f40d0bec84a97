"""Finds the payments that share a stem, so that the rules see a reference whole.

A correction puts a reference's next try on another payment. So may a database that was lost: its
refund then shows at the provider with a stem that the restored desk knows from elsewhere.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from uuid import UUID

from django.db import connection

from refunds.domain.identity import stem_of
from refunds.domain.payment import Payment
from refunds.domain.states import UNSENT

_PAYMENTS_WITH_STEMS = """
    SELECT payment_id FROM refunds_refund WHERE folded_reference = ANY(ARRAY(
        SELECT folded_reference FROM refunds_refund WHERE key = ANY(%(first_keys)s)
    )) UNION SELECT payment_id FROM refunds_providerrefund
    WHERE refund_id IS NULL AND left(marker, 32) = ANY(%(stems)s)
"""


def stems_to_follow(payments: Iterable[Payment]) -> set[str]:
    """None for an ordinary payment, which so costs no query."""
    stems = set()
    for payment in payments:
        stems |= _unclaimed_stems(payment)
        for refund in payment.refunds:
            may_be_a_repeat = payment.account.last_restored_at and refund.state in UNSENT
            if payment.record.is_linked or may_be_a_repeat:
                stems.add(refund.stem)
    return stems


def payments_with(stems: Collection[str]) -> list[UUID]:
    values = {"stems": list(stems), "first_keys": [f"{stem}-1" for stem in stems]}
    with connection.cursor() as cursor:
        cursor.execute(_PAYMENTS_WITH_STEMS, values)
        return [pk for (pk,) in cursor.fetchall()]


def link(payments: Collection[Payment]) -> None:
    """Sets each one's `linked` to the others that have one of its stems."""
    stems = {each: _unclaimed_stems(each) | {r.stem for r in each.refunds} for each in payments}
    holders: dict[str, list[Payment]] = defaultdict(list)
    for payment, own in stems.items():
        for stem in own:
            holders[stem].append(payment)
    for payment, own in stems.items():
        others = {other for stem in own for other in holders[stem] if other is not payment}
        payment.linked = sorted(others, key=lambda other: other.record.id)
        payment.record.is_linked |= bool(others)


def join(before: Payment, after: Payment) -> None:
    """For a reference that has just been corrected from one to the other."""
    kin = dict.fromkeys([*before.with_linked(), *after.with_linked()])
    for payment in (before, after):
        payment.linked = [other for other in kin if other is not payment]
        payment.record.is_linked = True


def _unclaimed_stems(payment: Payment) -> set[str]:
    markers = (row.marker for row in payment.provider_refunds if row.refund_id is None)
    return {stem for marker in markers if (stem := stem_of(marker))}
