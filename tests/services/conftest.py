import pytest

from reconciliation.verify.invariants import find_breaches


@pytest.fixture(autouse=True)
def promises_hold_afterwards(make_desk):
    yield
    assert list(find_breaches()) == []
