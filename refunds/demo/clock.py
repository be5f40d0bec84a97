from datetime import UTC, datetime, timedelta


class DemoClock:
    """Ticks as real time does, but can be put back, so that the desk lives through a past."""

    def __init__(self) -> None:
        self._behind = timedelta()

    @property
    def present(self) -> datetime:
        return datetime.now(UTC)

    def now(self) -> datetime:
        return self.present - self._behind

    def set(self, moment: datetime) -> None:
        self._behind = self.present - moment

    def go_back(self, **duration: float) -> None:
        """To this long before the present. With no duration, to the present."""
        self._behind = timedelta(**duration)

    def advance(self, **duration: float) -> datetime:
        self._behind -= timedelta(**duration)
        return self.now()
