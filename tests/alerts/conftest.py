import pytest

from reconciliation.tasks import send_alerts
from tests.people.mocks import Hook, mail_server, serving


@pytest.fixture
def mailbox():
    with mail_server() as mailbox:
        yield mailbox


@pytest.fixture
def hook():
    with serving(Hook()) as hook:
        hook.config = {"url": f"{hook.url}/services/hook-secret"}
        yield hook


@pytest.fixture
def heard(desk, hook):
    """Lets time pass with the worker idle, and gives the messages that the webhook then gets."""
    desk.configure(alerts={"webhook": hook.config})

    def heard(**after):
        before = len(hook.texts)
        desk.clock.advance(**after or {"minutes": 6})
        send_alerts()
        return hook.texts[before:]

    return heard
