import pytest
from django.conf import settings

from refunds import clients
from refunds import clock as desk_clock
from refunds.simulator import Simulator
from tests.support.clock import Clock
from tests.support.desk import Desk, make_cast
from tests.support.providers import ADAPTERS


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(desk_clock, "source", clock.now)
    return clock


@pytest.fixture
def cast(db):
    return make_cast()


@pytest.fixture
def provider_name():
    """Parametrize this name to put `desk` on other providers."""
    return "stripe"


@pytest.fixture(params=ADAPTERS)
def each_desk(request, make_desk):
    return make_desk(request.param)


@pytest.fixture
def desk(make_desk, provider_name):
    return make_desk(provider_name)


@pytest.fixture
def make_desk(clock, cast):
    config = settings.DESK_CONFIG
    with Simulator(now=clock.now) as simulator:
        yield lambda name: Desk(simulator=simulator, clock=clock, cast=cast, provider_name=name)
        clients.close_all()
    settings.DESK_CONFIG = config
