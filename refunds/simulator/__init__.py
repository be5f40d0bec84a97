"""Payment providers with their own books and with faults, for the demo and the tests."""

from refunds.simulator.books import Refund
from refunds.simulator.control import Provider
from refunds.simulator.dialects import dialect_names
from refunds.simulator.dialects.base import LedgerEntry, NotSupported, Webhook
from refunds.simulator.remote import RemoteSimulator, simulator_process
from refunds.simulator.simulator import Simulator

__all__ = [
    "LedgerEntry",
    "NotSupported",
    "Provider",
    "Refund",
    "RemoteSimulator",
    "Simulator",
    "Webhook",
    "dialect_names",
    "simulator_process",
]
