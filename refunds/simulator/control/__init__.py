"""The control object, which has the same methods for every provider."""

from refunds.simulator.control.books import BookControls
from refunds.simulator.control.faults import FaultControls
from refunds.simulator.control.webhooks import WebhookControls


class Provider(BookControls, FaultControls, WebhookControls):
    """One simulated account. Refunds that it returns are copies, which do not change later."""
