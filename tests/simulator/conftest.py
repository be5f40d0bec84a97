from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from refunds.simulator import Simulator
from tests.simulator.callers import CALLERS


class Clock:
    def __init__(self):
        self.at = datetime(2027, 3, 10, 12, tzinfo=UTC)

    def __call__(self):
        return self.at

    def advance(self, **by):
        self.at += timedelta(**by)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def simulator(clock):
    with Simulator(now=clock) as running:
        yield running


@pytest.fixture(params=list(CALLERS))
def name(request):
    return request.param


@pytest.fixture
def provider(simulator, name):
    return simulator.provider(name)


@pytest.fixture
def caller(provider):
    made = CALLERS[provider.name](provider)
    with closing(made.http):
        yield made


@pytest.fixture
def payment(provider):
    return provider.add_payment(100_00, "USD")
