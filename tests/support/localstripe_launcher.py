"""Runs localstripe on loopback, and prints its port. Only ever a process of its own: it is GPL.

Its own command listens on every interface and loads a pickle from the shared temp folder.
"""

import socket

from aiohttp import web
from localstripe import errors, resources, server


def add_what_stripe_has():
    charge, refund, error = resources.Charge, resources.Refund, errors.UserError
    charge.amount_captured = property(
        lambda self: self.amount if self.captured and self.paid else 0
    )
    charge.disputed = False
    make_refund, make_error = refund.__init__, error.__init__

    def name_both_payment_ids(self, **fields):
        make_refund(self, **fields)
        self.payment_intent = charge._api_retrieve(self.charge).payment_intent

    def name_the_error(self, code, *details):
        make_error(self, code, *details)
        if code == 404:
            self.body["error"]["code"] = "resource_missing"

    refund.__init__, error.__init__ = name_both_payment_ids, name_the_error


if __name__ == "__main__":
    resources.Store.dump_to_disk = lambda self: None
    add_what_stripe_has()
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(server.app, sock=listener, print=None, shutdown_timeout=0.1)
