from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower

from refunds.models.base import Record


class User(AbstractUser):
    """Roles alone grant rights. Django's permissions and superuser flag grant none."""

    roles = ArrayField(models.TextField(), default=list, blank=True)
    is_service = models.BooleanField(default=False)
    # The admins who were shown a link or a token of this user's, and so could act as them.
    shown_to = ArrayField(models.TextField(), default=list, blank=True)
    session_epoch = models.IntegerField(default=0)  # Raising it ends every session and link.

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("username"), name="user_name_in_any_case"),
            models.UniqueConstraint(
                Lower("email"), condition=~models.Q(email=""), name="user_email_in_any_case"
            ),
        ]

    def has_role(self, *roles: str) -> bool:
        return self.is_active and any(role in self.roles for role in roles)

    def get_session_auth_hash(self) -> str:
        return f"{super().get_session_auth_hash()}.{self.session_epoch}"


class ApiToken(Record):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    digest = models.TextField(unique=True)
    hint = models.TextField()  # Its last characters, to tell one user's tokens apart.
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)


class PasswordLink(models.Model):
    """A link that sets a password. Backups leave these out, so a restore revives none."""

    digest = models.TextField(primary_key=True)
    expires_at = models.DateTimeField()


class CacheEntry(models.Model):
    """The table of Django's database cache: lockouts and used codes, for every machine."""

    cache_key = models.CharField(primary_key=True, max_length=255)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "desk_cache"
