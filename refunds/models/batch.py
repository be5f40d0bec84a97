from django.db import models

from refunds.models.base import Record
from refunds.models.people import User


class Batch(Record):
    name = models.TextField()
    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField()
