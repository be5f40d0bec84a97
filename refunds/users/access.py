from collections.abc import Collection, Iterable

from refunds.domain.errors import NotAllowed
from refunds.domain.roles import Role
from refunds.models import Batch, Refund, User


def require_role(actor: User, *roles: Role) -> None:
    if not actor.has_role(*roles):
        raise NotAllowed("missing_role", f"This needs the role {' or '.join(roles)}.")


def require_person(actor: User, *roles: Role) -> None:
    """For the acts that a second pair of eyes is there for."""
    require_role(actor, *roles)
    if actor.is_service:
        raise NotAllowed("service_user", "A service user cannot do this: it needs a person.")


def why_not_theirs_to_cancel(actor: User, family: Iterable[Refund]) -> str | None:
    """`family` is every generation of one reference."""
    return _why_not_theirs(actor, _requesters_of(family), "cancel", Role.OPERATOR, Role.APPROVER)


def why_not_theirs_to_replace(actor: User, family: Iterable[Refund]) -> str | None:
    return _why_not_theirs(actor, _requesters_of(family), "replace", Role.OPERATOR)


def why_not_their_batch(actor: User, batch: Batch) -> str | None:
    return _why_not_theirs(actor, [batch.requested_by_id], "cancel", Role.OPERATOR, Role.APPROVER)


def require_theirs(why_not: str | None) -> None:
    if why_not:
        raise NotAllowed("not_your_request", why_not)


def _requesters_of(family: Iterable[Refund]) -> set[int | None]:
    return {pk for each in family for pk in (each.requested_by_id, each.on_behalf_of_id)}


def _why_not_theirs(
    actor: User, requesters: Collection[int | None], verb: str, *over_all: Role
) -> str | None:
    if actor.pk in requesters or actor.has_role(*over_all):
        return None
    return f"Someone else requested this. They can {verb} it, or an {' or '.join(over_all)} can."
