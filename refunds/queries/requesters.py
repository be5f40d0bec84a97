"""One person's requests. Each query reads an index's recent end, however long the history is."""

from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from refunds.domain.states import State
from refunds.models import Refund, User

WITH_PEOPLE = ("payment", "requested_by", "on_behalf_of")


def latest(person: User, *, limit: int) -> list[Refund]:
    """Made by them or for them, newest first. With OR, no one index would give that order."""
    parties = [Q(requested_by=person), Q(on_behalf_of=person)]
    if person.email:
        parties.append(Q(on_behalf_of_email=person.email.lower()))
    newest = Refund.objects.select_related(*WITH_PEOPLE).order_by("-created_at")
    found = {refund for party in parties for refund in newest.filter(party)[:limit]}
    return sorted(found, key=lambda refund: (refund.created_at, refund.pk), reverse=True)[:limit]


def stopped_since(moment: datetime) -> QuerySet[Refund]:
    """Failed, or refused by someone other than its requester, and not tried again."""
    later = Refund.objects.filter(
        folded_reference=OuterRef("folded_reference"), generation__gt=OuterRef("generation")
    )
    stopped = Refund.objects.filter(
        Q(state=State.FAILED) | ~Q(rejected_by=""),
        ~Exists(later),
        state__in=[State.FAILED, State.REJECTED, State.CANCELLED],
        state_since__gte=moment,
    )
    return stopped.exclude(state=State.CANCELLED, rejected_by=F("requested_by__username"))
