import threading
from datetime import UTC, datetime, timedelta


class Clock:
    """Stands still but for a microsecond a reading, so that what comes later is later."""

    def __init__(self, start=datetime(2026, 3, 10, 9, tzinfo=UTC)):
        self._now = start
        self._lock = threading.Lock()

    def now(self):
        return self.advance(microseconds=1)

    def set(self, moment):
        self._now = moment

    def advance(self, **duration):
        with self._lock:
            self._now += timedelta(**duration)
            return self._now
