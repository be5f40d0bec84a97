"""What waits for a release after a restore, and who could give it."""

from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from refunds.domain.cases import STILL_OWED
from refunds.domain.states import UNRESOLVED, UNSENT
from refunds.models import Account, Approval, Case, Decision, LostReference, Refund, User
from refunds.queries import approvals

_OPEN = sorted(UNSENT | UNRESOLVED)


def _owed_cases() -> QuerySet[Case]:
    return Case.objects.filter(kind__in=STILL_OWED, closed_at=None)


def payments_with_unsettled_refunds() -> list[Any]:
    """On the accounts that wait after a restore."""
    waits = Q(account__restored_at__isnull=False)
    of_refunds = Refund.objects.filter(waits, state__in=_OPEN).values_list("payment", flat=True)
    return sorted({*of_refunds, *_owed_cases().filter(waits).values_list("payment", flat=True)})


def awaiting_release() -> QuerySet[Refund]:
    """One that people have stopped since is left out: it needs a release only to be replaced."""
    owed = _owed_cases().filter(
        payment=OuterRef("payment"), refund__folded_reference=OuterRef("folded_reference")
    )
    return Refund.objects.exclude(restore_hold="").filter(Q(state__in=_OPEN) | Exists(owed))


def had_moved_on() -> Exists:
    """For a query of refunds: the database that the restore replaced had it otherwise."""
    return Exists(LostReference.objects.filter(pk=OuterRef("folded_reference")))


def approvers() -> QuerySet[User]:
    """Each with its number of `live_tokens`."""
    people = User.objects.filter(pk__in=[person.pk for person in approvals.approvers()])
    live_tokens = Count("tokens", filter=Q(tokens__revoked_at=None))
    return people.annotate(live_tokens=live_tokens).order_by("username")


def releases_by_person() -> dict[int, int]:
    """During the waits that are still going on."""
    since = Account.objects.aggregate(at=Min("restored_at"))["at"]
    if since is None:
        return {}
    releases = Approval.objects.filter(decision=Decision.RELEASED, created_at__gte=since)
    return dict(releases.values_list("approver").annotate(Count("pk")))


def decided_by_former_approvers(account: Account) -> QuerySet[Approval]:
    """During this wait, on refunds that may still be sent or replayed."""
    return Approval.objects.filter(
        created_at__gte=account.restored_at,
        approver__isnull=False,
        refund__account=account,
        refund__state__in=_OPEN,
    ).exclude(approver__in=approvers().values("pk"))


def released_by_former_approvers(account: Account) -> QuerySet[Refund]:
    """Released during this wait, but by nobody who may still approve."""
    releases = Approval.objects.filter(
        decision=Decision.RELEASED, created_at__gte=account.restored_at, refund__account=account
    )
    valid = releases.filter(approver__in=approvers().values("pk"))
    references = releases.exclude(
        refund__folded_reference__in=valid.values("refund__folded_reference")
    )
    return Refund.objects.filter(folded_reference__in=references.values("refund__folded_reference"))
