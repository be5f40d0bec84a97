import socket
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.core.management.base import CommandError

from refunds.demo import check, playground, shop
from refunds.project.management.base import DeskCommand
from refunds.project.management.commands._demo_desk import set_stage

USUAL_PORT = 8000


class Command(DeskCommand):
    help = "Try everything on simulated providers. It has a home of its own, deleted at the end."
    prepares_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--port", type=int, metavar="N", help=f"default: {USUAL_PORT}, or else any free one"
        )
        parser.add_argument(
            "--check", action="store_true", help="recover a lost reply, print the evidence and exit"
        )
        parser.add_argument(
            "--shop-port",
            type=int,
            metavar="N",
            help="send webhooks to the example shop, on this port of this machine",
        )

    def handle(self, *, port: int | None, shop_port: int | None, **options: Any) -> None:
        if options["check"]:
            with set_stage(_listen(port or 0), check.ACCOUNTS) as stage:
                check.run(stage, say=self.say_now)
            return
        listener = _listen(port)
        self.say_now("Setting up the demo. This takes a few seconds.")
        with set_stage(listener, shop.ACCOUNTS, playground.config(shop_port)) as stage:
            playground.run(stage, shop_port=shop_port, say=self.say_now)


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(CommandError):
            return _listen(USUAL_PORT)
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except (OSError, OverflowError):
        raise CommandError(f"Port {port} is taken or not allowed. Choose another --port.") from None
