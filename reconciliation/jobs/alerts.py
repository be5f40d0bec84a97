from datetime import timedelta

from reconciliation.alerts import announcing, channels
from reconciliation.jobs import Job


def _has_channels() -> bool:
    return bool(channels.configured())


def send_alerts() -> None:
    announcing.announce()
    announcing.forget_decided()


JOBS = [Job("alerts", send_alerts, timedelta(seconds=15), _has_channels)]
