from datetime import timedelta

from django.contrib.sessions.backends.db import SessionStore
from django.db.models.functions import Now

from reconciliation import due_times
from reconciliation.jobs import Job
from refunds import clock
from refunds.models import CacheEntry, PasswordLink


def delete_expired() -> None:
    SessionStore.clear_expired()
    CacheEntry.objects.filter(expires__lt=Now()).delete()
    PasswordLink.objects.filter(expires_at__lt=clock.now()).delete()


JOBS = [
    Job("expired_sign_ins", delete_expired, timedelta(minutes=15)),
    Job("bring_forward", due_times.bring_forward, timedelta(seconds=30)),
]
