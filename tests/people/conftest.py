import pytest
from django.conf import settings as django_settings

from refunds import configuration


@pytest.fixture(autouse=True)
def _default_rules(settings):
    settings.SECOND_FACTOR_REQUIRED = True
    config = django_settings.DESK_CONFIG
    yield
    django_settings.DESK_CONFIG = config


@pytest.fixture
def configure():
    def configure(**tables):
        django_settings.DESK_CONFIG = configuration.parse(tables)

    return configure
