import html

import pytest
from django.test import Client
from django.urls import reverse
from django.utils.html import strip_tags


class Visitor:
    """Uses the site as one person, by URL names. A reply's `words` are what the page says."""

    def __init__(self, user):
        self.client = Client()
        self.client.force_login(user)

    def get(self, name, *arguments, **query):
        address = reverse(f"admin:{name}", args=arguments)
        return _read(self.client.get(address, query, follow=True))

    def post(self, name, *arguments, **data):
        address = reverse(f"admin:{name}", args=arguments)
        return _read(self.client.post(address, data, follow=True))

    def act(self, action, *rows, **data):
        """Ticks these refunds or cases, presses an action's button and says yes."""
        name = "case_actions" if action in ("assign", "close") else "refund_actions"
        return self.post(name, action=action, row=[row.pk for row in rows], confirmed="", **data)


def _read(reply):
    if not reply.streaming:
        reply.words = " ".join(html.unescape(strip_tags(reply.text)).split())
    return reply


@pytest.fixture
def as_(cast):
    return lambda name: Visitor(getattr(cast, name))
