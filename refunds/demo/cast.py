import secrets
from dataclasses import dataclass

from django.contrib.auth.hashers import make_password

from refunds.domain.rights import Role
from refunds.models import User
from refunds.users import users


@dataclass(frozen=True)
class Cast:
    requester: User
    approver: User
    second_approver: User
    operator: User
    second_operator: User
    auditor: User
    admin: User
    shop: User

    def give_password(self) -> str:
        """One for everybody, new on each run."""
        password = secrets.token_hex(6)
        User.objects.filter(is_service=False).update(password=make_password(password))
        return password


def add_cast() -> Cast:
    def add(name: str, role: Role, *, is_service: bool = False) -> User:
        return users.add_user(
            name=name, roles=[role], is_service=is_service, actor=users.COMMAND_LINE
        )

    return Cast(
        requester=add("requester", Role.REQUESTER),
        approver=add("approver", Role.APPROVER),
        second_approver=add("approver2", Role.APPROVER),
        operator=add("operator", Role.OPERATOR),
        second_operator=add("operator2", Role.OPERATOR),
        auditor=add("auditor", Role.AUDITOR),
        admin=add("admin", Role.ADMIN),
        shop=add("shop", Role.REQUESTER, is_service=True),
    )
