import gc
import os
import socket
from importlib import import_module

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from refunds.project.management.base import DeskCommand
from refunds.project.running import web, worker
from refunds.project.running.processes import Child, Stop, WatchedChild, limit_idle_transactions
from refunds.project.schema import prepare_database

EVERY_ADDRESS = ("", "0.0.0.0", "::")


class Command(DeskCommand):
    help = "Run the dashboard, the API and a worker."
    prepares_database = False  # Not before it has its port: a failed start must change nothing.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--no-worker", action="store_true", help="send nothing from here")
        parser.add_argument(
            "--web-processes",
            type=int,
            choices=range(1, 65),
            metavar="N",
            default=min(os.cpu_count() or 1, 4),
            help="default: one for each core, up to 4",
        )

    def handle(
        self, *, host: str, port: int, no_worker: bool, web_processes: int, **_: object
    ) -> None:
        host = host.strip("[]")
        listener = open_listener(host, port)
        prepare_database(starts_desk=True)
        settings.ALLOWED_HOSTS.append(name_of(host))
        # Imported once, here, so that the children share the memory and restart quickly.
        import_module(settings.ROOT_URLCONF)
        gc.freeze()
        limit_idle_transactions()

        def work() -> None:
            listener.close()
            worker.run()

        stop = Stop()
        children: list[Child] = [
            WatchedChild("web", lambda beat: web.run(listener, beat)) for _ in range(web_processes)
        ]
        if not no_worker:
            children.append(Child("worker", work, own_group=False))
        self.announce(host, listener.getsockname()[1])
        while not stop.wait(1):
            for child in children:
                child.revive()
        listener.close()
        for child in children:
            child.ask_to_stop()
        for child in children:
            child.join(worker.grace_seconds())

    def announce(self, host: str, port: int) -> None:
        address = f"http://{name_of(host)}:{port}/"
        public_url = settings.DESK_CONFIG.public_url
        self.say_now(f"Refund Desk is at {public_url or address}")
        if public_url:
            self.say_now(f"Listening at {address}")
        elif host in EVERY_ADDRESS:
            self.say_now("To reach it under another name, set public_url in config.toml.")


def name_of(host: str) -> str:
    return "localhost" if host in EVERY_ADDRESS else f"[{host}]" if ":" in host else host


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = str(error).partition(" (while")[0].rpartition("] ")[2].rstrip(".")
        raise CommandError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None
