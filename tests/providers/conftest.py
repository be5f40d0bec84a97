import pytest

from refunds.simulator import Simulator
from tests.providers.helpers import ScriptedServer, config_for
from tests.support.providers import ADAPTERS


@pytest.fixture
def connect():
    """Makes an adapter from an [accounts.NAME] table, and closes it afterwards."""
    made = []

    def connect(config, pace=lambda: None, **overrides):
        adapter_class = ADAPTERS[config["provider"]]
        settings = adapter_class.settings_class.model_validate({**config, **overrides})
        made.append(adapter_class(settings, pace=pace))
        return made[-1]

    yield connect
    for adapter in made:
        adapter.close()


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def scripted(connect, server):
    return lambda name, **overrides: connect(config_for(name, server.url), **overrides)


@pytest.fixture
def simulated(connect):
    """Gives a simulated account and an adapter for it."""
    with Simulator() as simulator:

        def simulated(name, **overrides):
            provider = simulator.provider(name)
            return provider, connect(provider.account_config(), **overrides)

        yield simulated
