"""What `restore --replace` reads from the database that it replaces, and keeps afterwards.

Reading is plain SQL, since that database may come from another version of the desk.
"""

from datetime import datetime, timedelta
from typing import Any, TypeVar
from uuid import UUID

from django.db import ProgrammingError, connection
from pydantic import BaseModel

from refunds.domain.money import Money
from refunds.domain.states import spoken
from refunds.models import Account, ApiToken, LostReference, User
from refunds.project.backups import lost_refusals
from refunds.queries.account_names import former_names
from refunds.services import erasure
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork
from refunds.users import tokens, users

# A change is dated before its commit, so one dated just before the backup may be missing from it.
_COMMIT_MARGIN = timedelta(hours=1)
_LONGEST_NOTE = 300

_REFERENCES = """
    SELECT DISTINCT ON (r.folded_reference)
        r.folded_reference AS name, r.generation, r.state, r.amount_minor, r.currency,
        stop.actor AS stopped_by, closed.resolution AS closed_as,
        coalesce(closed.closing_note, rejection.note, stop.after->>'note', '') AS note
    FROM refunds_refund r
    LEFT JOIN refunds_auditentry stop ON stop.subject = r.id::text COLLATE "C"
        AND stop.action = r.state AND r.state IN ('cancelled', 'rejected')
    LEFT JOIN refunds_approval rejection ON rejection.refund_id = r.id
        AND rejection.decision = 'rejected'
    LEFT JOIN LATERAL (
        SELECT c.resolution, c.closing_note FROM refunds_refund kin
        JOIN refunds_case c ON c.refund_id = kin.id
        WHERE kin.folded_reference = r.folded_reference
            AND c.kind IN ('failed', 'late_failure', 'underpaid') AND c.closed_by_id IS NOT NULL
        ORDER BY c.id DESC LIMIT 1
    ) closed ON true
    WHERE r.folded_reference IN (SELECT folded_reference FROM refunds_refund WHERE {which})
    ORDER BY r.folded_reference, r.generation DESC
"""
_OPEN_OR_CHANGED = "state NOT IN ('succeeded', 'cancelled', 'rejected') OR updated_at >= %s"
_PEOPLE = """
    SELECT username, date_joined, is_active, roles, password, session_epoch FROM refunds_user
"""
_REVOKED = "SELECT digest FROM refunds_apitoken WHERE revoked_at IS NOT NULL"
_ERASED = """
    SELECT p.id, p.account_id AS account, p.provider_id FROM refunds_payment p
    WHERE coalesce(p.same_as_id, p.id) IN (
        SELECT substr(subject, 9)::uuid FROM refunds_auditentry
        WHERE subject LIKE '%%:%%' AND action = 'customer_erased' AND created_at >= %s
    )
"""


class Reference(BaseModel):
    """A reference's newest generation, and how people ended it."""

    name: str
    generation: int
    state: str
    amount_minor: int
    currency: str
    stopped_by: str | None
    closed_as: str | None
    note: str

    def summary(self) -> str:
        which = "it" if self.generation == 1 else f"try {self.generation}"
        money = Money(self.amount_minor, self.currency)
        text = f"The database that was replaced had {which} ({money}) as {spoken(self.state)}"
        text += f" by {self.stopped_by}" if self.stopped_by else ""
        text += f", and its case closed as {spoken(self.closed_as)}" if self.closed_as else ""
        return f'{text}: "{self.note[:_LONGEST_NOTE]}".' if self.note else f"{text}."


class Person(BaseModel):
    username: str
    date_joined: datetime
    is_active: bool
    roles: list[str]
    password: str
    session_epoch: int


class ErasedPayment(BaseModel):
    id: UUID
    account: str
    provider_id: str


class Replaced(BaseModel):
    references: list[Reference]
    lost: dict[str, str]  # What it still remembered of a database that it had replaced itself.
    people: list[Person]
    revoked_tokens: list[str]
    erased: list[ErasedPayment]
    refusals: list[lost_refusals.Refusal] = []
    former_names: dict[str, str] = {}

    def accounts(self) -> dict[str, str]:
        """Its name for each of our accounts. It may have renamed one since the backup."""
        ours = Account.objects.order_by("-created_at").values_list("pk", flat=True)
        return {self.former_names.get(name, name): name for name in ours}


Row = TypeVar("Row", bound=BaseModel)


def read(*, backup_taken_at: datetime) -> Replaced | None:
    """None if the tables are not ones that this version can read."""
    since = backup_taken_at - _COMMIT_MARGIN
    has_lost = LostReference._meta.db_table in connection.introspection.table_names()
    try:
        return Replaced(
            references=_rows(Reference, _REFERENCES.format(which=_OPEN_OR_CHANGED), since),
            lost=dict(LostReference.objects.values_list("pk", "summary")) if has_lost else {},
            people=_rows(Person, _PEOPLE),
            revoked_tokens=[row["digest"] for row in _select(_REVOKED)],
            erased=_rows(ErasedPayment, _ERASED, since),
            refusals=_refusals(since),
            former_names=former_names(),
        )
    except ProgrammingError:
        return None


def _refusals(since: datetime) -> list[lost_refusals.Refusal]:
    said = _rows(lost_refusals.Said, lost_refusals.SQL, since, since)
    if "refunds_adjustment" in connection.introspection.table_names():
        said += _rows(lost_refusals.Said, lost_refusals.ADJUSTMENTS_SQL, since)
    found = [each.refusal() for each in said]
    with connection.cursor() as cursor:
        columns = connection.introspection.get_table_description(cursor, "refunds_payment")
    if any(column.name == "lost_refusals" for column in columns):
        found += _rows(lost_refusals.Refusal, lost_refusals.EARLIER_SQL)
    return found


def keep_references(replaced: Replaced) -> set[str]:
    """Store what it had otherwise than the backup. Gives the references on which they agree."""
    names = [each.name for each in replaced.references]
    restored = _rows(Reference, _REFERENCES.format(which="folded_reference = ANY(%s)"), names)
    in_backup = {each.name: each for each in restored}
    lost = dict(replaced.lost)
    for each in replaced.references:
        if each != in_backup.get(each.name) and each.summary() not in lost.get(each.name, ""):
            lost[each.name] = f"{lost.get(each.name, '')} {each.summary()}".strip()
    beside = commit(lambda unit: lost_refusals.keep(unit, replaced.refusals, replaced.accounts()))
    lost = beside | lost
    LostReference.objects.bulk_create(
        [LostReference(name, summary) for name, summary in lost.items()],
        update_conflicts=True,
        unique_fields=["folded_reference"],
        update_fields=["summary"],
        batch_size=5000,
    )
    return set(names) - set(lost)


def keep_people(replaced: Replaced) -> list[str]:
    """It takes rights away and never gives one. Gives a sentence for each change."""
    said = []
    for token in ApiToken.objects.filter(digest__in=replaced.revoked_tokens, revoked_at=None):
        tokens.revoke_tokens(name=token.user.username, token_id=token.pk, actor=users.COMMAND_LINE)
        said.append(f"{token.user}'s token ending {token.hint} stays revoked.")
    # By date too: a user of the same name in another desk's database is somebody else.
    restored = {(user.username, user.date_joined): user for user in User.objects.all()}
    for person in replaced.people:
        if user := restored.get((person.username, person.date_joined)):
            said += _keep_person(user, person)
    return said


def _keep_person(user: User, person: Person) -> list[str]:
    said = []
    if removed := [role for role in user.roles if role not in person.roles]:
        left = set(user.roles) - set(removed)
        users.set_roles(name=user.username, roles=left, actor=users.COMMAND_LINE)
        said.append(f"{user} stays without the role {' and '.join(removed)}.")
    if user.is_active and not person.is_active:
        users.disable_user(name=user.username, actor=users.COMMAND_LINE)
        said.append(f"{user} stays disabled.")

    def keep_password(unit: UnitOfWork) -> None:
        locked = unit.lock(User, user.pk)
        locked.password = person.password
        locked.session_epoch = max(locked.session_epoch, person.session_epoch)
        unit.audit(users.subject_of(locked), "password_kept", actor=users.COMMAND_LINE)

    if person.password != user.password and person.session_epoch >= user.session_epoch:
        commit(keep_password)
        said.append(f"{user}'s old password stays ended.")
    return said


def keep_erasures(replaced: Replaced) -> list[str]:
    """Also of a payment that the backup never knew, or a sweep would bring the name back."""
    erased = replaced.erased

    def step(unit: UnitOfWork) -> int:
        unit.lock_payments([each.id for each in erased])  # Their account may have been renamed.
        for its_name, account in replaced.accounts().items():
            ids = [each.provider_id for each in erased if each.account == its_name]
            unit.payments_named(account, ids)
        erasure.discard_unconfirmed_uploads()
        erasure.erase_locked_payments(unit, actor=users.COMMAND_LINE)
        return len(unit.payments)

    return [f"The customer of {commit(step)} payment(s) stays erased."] if erased else []


def _rows(model: type[Row], sql: str, *values: Any) -> list[Row]:
    return [model.model_validate(row) for row in _select(sql, *values)]


def _select(sql: str, *values: Any) -> list[dict[str, Any]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        names = [column.name for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
