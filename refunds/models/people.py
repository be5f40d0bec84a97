from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower

from refunds.models.base import Record


class User(AbstractUser):
    """Roles alone grant rights. Django's permissions and superuser flag grant none."""

    roles = ArrayField(models.TextField(), default=list, blank=True)
    is_service = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="user_name_in_any_case")]

    def has_role(self, *roles: str) -> bool:
        return self.is_active and any(role in self.roles for role in roles)


class ApiToken(Record):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    digest = models.TextField(unique=True)
    hint = models.TextField()  # Its last characters, to tell one user's tokens apart.
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
