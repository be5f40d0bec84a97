from django.db import models


class LostReference(models.Model):
    """A reference that had moved on since the backup, in the database that a restore replaced."""

    folded_reference = models.TextField(primary_key=True)
    summary = models.TextField()


class Fingerprint(models.Model):
    """One row that says where this database lives. Found anywhere else, the database is a copy."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    object_ids = models.TextField()  # PostgreSQL's own, for the database and one of its tables.
    inodes = models.TextField()  # Of the embedded server's files. Empty with DATABASE_URL.
    files_changed_at = models.TextField()
