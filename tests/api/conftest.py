import pytest

from tests.api.support import Api, Receiver


@pytest.fixture
def api(cast):
    return Api(cast)


@pytest.fixture
def order(desk):
    """The body of a good request."""
    return {
        "reference": "order-1042-return-1",
        "account": desk.account,
        "payment": desk.payment(),
        "amount": "100.00",
        "currency": "USD",
        "reason": "Item returned",
    }


@pytest.fixture
def new_receiver():
    receivers = []

    def make():
        receivers.append(Receiver())
        return receivers[-1]

    yield make
    for receiver in receivers:
        receiver.close()


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()
