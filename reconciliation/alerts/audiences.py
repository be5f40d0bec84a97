"""Who hears what. A shared channel hears all, but for what is mailed to its own requester."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from uuid import UUID

from reconciliation.alerts import channels
from reconciliation.alerts.channels import Send
from reconciliation.alerts.topics import Topic, for_requesters, reminders, topics
from refunds import configuration
from refunds.config.sections import is_address
from refunds.models import Refund
from refunds.queries import approvals, batches


@dataclass(frozen=True, slots=True)
class Audience:
    name: str  # Of its `AlertChannel`.
    send: Send
    topics: list[Topic]


def shared(now: datetime) -> Iterator[Audience]:
    for name, send in channels.configured().items():
        outcomes = for_requesters(now)
        if name == "email":
            outcomes = [_only(topic, _by_address(topic)[""]) for topic in outcomes]
        yield Audience(name, send, [*topics(now), *reminders(now), *outcomes])


def personal(now: datetime) -> Iterator[Audience]:
    """Each address is a channel of its own, so that one bad address holds up no other."""
    if (email := configuration.current().alerts.email) is None:
        return
    heard: dict[str, list[Topic]] = defaultdict(list)
    for topic in for_requesters(now):
        for address, ids in _by_address(topic).items():
            heard[address].append(_only(topic, ids))
    refunds, whole_batches = reminders(now)
    if refunds.rows.exists() or whole_batches.rows.exists():
        already_told = {address.lower() for address in email.to}
        for person in approvals.approvers():
            if (address := person.email.lower()) not in already_told:
                theirs = [each.batch.pk for each in batches.awaiting_approver(person)]
                heard[address] += [
                    replace(refunds, rows=refunds.rows & approvals.awaiting(person)),
                    _only(whole_batches, theirs),
                ]
    for address, its_topics in heard.items():
        if is_address(address):
            send = partial(channels.mail, email.model_copy(update={"to": (address,)}))
            yield Audience(f"email {address}", send, its_topics)


def _only(topic: Topic, ids: list[UUID]) -> Topic:
    return replace(topic, rows=topic.rows.filter(pk__in=ids))


def _by_address(topic: Topic) -> dict[str, list[UUID]]:
    """Refunds whose requester has no address that can be mailed are under ""."""
    found: dict[str, list[UUID]] = defaultdict(list)
    columns = ("on_behalf_of__email", "on_behalf_of_email", "requested_by__email")
    for pk, *addresses in Refund.objects.filter(pk__in=topic.rows).values_list("pk", *columns):
        for address in {each.lower() for each in addresses if each and is_address(each)} or {""}:
            found[address].append(pk)
    return found
