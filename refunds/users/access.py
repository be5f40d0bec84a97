from refunds.domain.errors import NotAllowed
from refunds.domain.roles import Role
from refunds.models import User


def require_role(actor: User, *roles: Role) -> None:
    if not actor.has_role(*roles):
        raise NotAllowed("missing_role", f"This needs the role {' or '.join(roles)}.")


def require_person(actor: User, *roles: Role) -> None:
    """For the acts that a second pair of eyes is there for."""
    require_role(actor, *roles)
    if actor.is_service:
        raise NotAllowed("service_user", "A service user cannot do this: it needs a person.")
