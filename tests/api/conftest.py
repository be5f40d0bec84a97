import pytest
from django.test import Client

from refunds.operations.tokens import issue_token


class Api:
    """`api.post("approver", "refunds/ID/approve/", note="...")`, as a member of the cast."""

    def __init__(self, cast):
        self.cast, self.client, self._tokens = cast, Client(), {}

    def token(self, who):
        if who not in self._tokens:
            self._tokens[who] = issue_token(user=getattr(self.cast, who), actor="test")
        return self._tokens[who]

    def headers(self, who):
        return {"Authorization": f"Bearer {self.token(who)}"} if who else {}

    def send(self, who, method, path, body=b"", content_type="application/json"):
        url = path if path.startswith(("/", "http")) else f"/api/v1/{path}"
        return self.client.generic(method, url, body, content_type, headers=self.headers(who))

    def get(self, path, who="auditor", **query):
        url = path if path.startswith(("/", "http")) else f"/api/v1/{path}"
        return self.client.get(url, query, headers=self.headers(who))

    def post(self, who, path, **body):
        if not body:
            return self.send(who, "POST", path)
        return self.client.post(
            f"/api/v1/{path}", body, "application/json", headers=self.headers(who)
        )

    def results(self, path, **query):
        reply = self.get(path, **query)
        assert reply.status_code == 200, reply.content
        return reply.json()["results"]

    def ids(self, path, **query):
        return [each["id"] for each in self.results(path, **query)]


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
