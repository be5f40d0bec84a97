import io

import pytest
from django.core.management import call_command

from reconciliation.sweep import sync
from reconciliation.verify.invariants import find_breaches
from refunds.project.management.commands.sync import Command


@pytest.fixture(autouse=True)
def promises_hold(db, make_desk):
    yield
    assert list(find_breaches()) == []


@pytest.fixture
def run_sync(desk, monkeypatch):
    """Runs the command and gives its output. Its pauses move the test's clock."""

    class Time:
        sleep = staticmethod(lambda seconds: desk.clock.advance(seconds=seconds))

    monkeypatch.setattr(sync, "time", Time)
    monkeypatch.setattr(Command, "prepares_database", False)

    def run(*arguments):
        output = io.StringIO()
        call_command("sync", desk.account, *arguments, stdout=output)
        return output.getvalue()

    return run
