"""Whether the desk's worker is running, by its heartbeat."""

from datetime import timedelta

from refunds import clock
from refunds.models import Heartbeat


def is_any_running() -> bool:
    lately = clock.now() - timedelta(seconds=Heartbeat.SILENT_AFTER_SECONDS)
    return Heartbeat.objects.filter(seen_at__gte=lately).exists()
