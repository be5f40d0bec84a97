"""Who may do what. Services, API views and pages all ask this table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from refunds.domain.errors import NotAllowed


class Role(StrEnum):
    REQUESTER = "requester"
    APPROVER = "approver"
    OPERATOR = "operator"
    AUDITOR = "auditor"
    ADMIN = "admin"
    MONITOR = "monitor"


class Actor(Protocol):
    @property
    def pk(self) -> int: ...
    @property
    def email(self) -> str: ...
    @property
    def is_service(self) -> bool: ...
    def has_role(self, *roles: str) -> bool: ...


def one_of(roles: Sequence[str]) -> str:
    """Such as "operator, approver or admin"."""
    return " or ".join(filter(None, [", ".join(roles[:-1]), *roles[-1:]]))


@dataclass(frozen=True, slots=True)
class Right:
    roles: tuple[Role, ...]  # Any one of them will do.
    needs_person: bool = False  # A program must not stand in for a second pair of eyes.

    def why_not(self, actor: Actor) -> NotAllowed | None:
        if not actor.has_role(*self.roles):
            return NotAllowed("missing_role", f"This needs the role {one_of(self.roles)}.")
        if self.needs_person and actor.is_service:
            return NotAllowed("service_user", "A service user cannot do this: it needs a person.")
        return None

    def allows(self, actor: Actor) -> bool:
        return self.why_not(actor) is None

    def require(self, actor: Actor) -> None:
        if refusal := self.why_not(actor):
            raise refusal

    def require_role(self, actor: Actor) -> None:
        """For a view, which leaves the rest to its service."""
        Right(self.roles).require(actor)

    def why_not_theirs(
        self, actor: Actor, requesters: Collection[int | None], verb: str
    ) -> NotAllowed | None:
        """The requester's role covers only what was requested by or for its holder."""
        others = [role for role in self.roles if role != Role.REQUESTER]
        if actor.pk in requesters or actor.has_role(*others):
            return None
        message = (
            f"Someone else requested this. They can {verb} it, or an {' or '.join(others)} can."
        )
        return NotAllowed("not_your_request", message)


_REQUESTER, _APPROVER, _OPERATOR = (Role.REQUESTER,), (Role.APPROVER,), (Role.OPERATOR,)
_AUDITOR, _ADMIN = (Role.AUDITOR,), (Role.ADMIN,)

# Reading. The back office is cases, findings, reports, the journal and deliveries.
READ_BACK_OFFICE = Right(_OPERATOR + _APPROVER + _AUDITOR + _ADMIN)
READ_REFUNDS = Right(_REQUESTER + READ_BACK_OFFICE.roles)  # With batches, events and accounts.
READ_METRICS = Right((Role.MONITOR, *READ_BACK_OFFICE.roles))
READ_AUDIT_LOG = Right(_AUDITOR + _ADMIN)
READ_DELIVERIES_PAGE = Right(_OPERATOR + _ADMIN + _AUDITOR)

# Refunds, singly or in batches.
REQUEST = Right(_REQUESTER)
APPROVE = REJECT = RELEASE = Right(_APPROVER, needs_person=True)
CANCEL = Right(_REQUESTER + _OPERATOR + _APPROVER)
REPLACE = Right(_REQUESTER + _OPERATOR)
LOOK_UP = REPLAY = Right(_OPERATOR)

# What one person puts forward and another confirms or dismisses: a finding, a retraction, the
# closing of a case, an adjustment.
RECORD_FINDING = PROPOSE_CLOSING = Right(_OPERATOR)
PROPOSE_RETRACTION = Right(_OPERATOR, needs_person=True)
RECORD_ADJUSTMENT = Right(_OPERATOR, needs_person=True)
CONFIRM = Right(_OPERATOR + _APPROVER, needs_person=True)
DISMISS = Right(_OPERATOR + _APPROVER)

# Cases. Closing one is either proposing or confirming, and then takes that right too.
ASSIGN_CASE = NOTE_CASE = Right(_OPERATOR)
OWN_CASE = Right(_OPERATOR + _APPROVER, needs_person=True)
CLOSE_CASE = Right(_OPERATOR + _APPROVER)

# Running the desk.
PAUSE = RESUME = IMPORT_REPORT = Right(_OPERATOR)
END_RESTORE_WAIT = Right(_OPERATOR + _APPROVER, needs_person=True)
CANCEL_AFTER_RESTORE = Right(_APPROVER + _OPERATOR)
CLOSE_MONTH = Right(_OPERATOR, needs_person=True)
REDELIVER = Right(_OPERATOR + _ADMIN)
MANAGE_USERS = ERASE_CUSTOMER = Right(_ADMIN, needs_person=True)

BY_NAME = {name: each for name, each in dict(globals()).items() if isinstance(each, Right)}
