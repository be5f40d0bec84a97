"""Sets up the simulated accounts and the real desk, and leaves nothing of either behind."""

import fcntl
import io
import json
import logging
import signal
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django.db import connections

from refunds import clients, clock, configuration
from refunds.demo.cast import add_cast
from refunds.demo.isolation import stay_on_this_machine
from refunds.demo.stage import START_SIGNAL, DemoClock, Stage
from refunds.project.management.commands import serve
from refunds.project.postgres import embedded, supervisor
from refunds.project.running.processes import Child
from refunds.project.schema import prepare_database
from refunds.simulator import Simulator

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def set_stage(
    listener: socket.socket, accounts: Mapping[str, Mapping[str, Any]], more_config: str = ""
) -> Iterator[Stage]:
    """`accounts` are config tables, to which the simulator adds addresses and credentials."""
    if not settings.DEMO or (settings.DESK_HOME / "postgres").exists():
        raise CommandError("The demo needs a home of its own. Start it with: refund-desk demo")
    stay_on_this_machine()
    logging.disable(logging.WARNING)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with ExitStack() as cleanup:
        cleanup.callback(stop_database)
        desk = _fork_desk(listener)  # First: forking is safe only while no threads run.
        demo_clock = DemoClock()
        simulator = cleanup.enter_context(Simulator(now=demo_clock.now))
        cleanup.callback(desk.join, 0)  # Its records go too, so it has nothing to finish.
        cleanup.callback(_set_signals, signal.SIG_IGN)
        _set_signals(lambda number, frame: sys.exit(128 + number))
        providers = {
            name: simulator.provider(table["provider"], name) for name, table in accounts.items()
        }
        tables = {name: providers[name].account_config() | {**accounts[name]} for name in accounts}
        with (settings.DESK_HOME / "config.toml").open("x") as file:
            file.write(f'public_url = "{url}"\n{more_config}\n{_as_toml(tables)}')
        _load_config()
        clock.source = demo_clock.now
        last_month = (demo_clock.present.replace(day=1) - timedelta(days=1)).replace(day=1)
        demo_clock.set(last_month - timedelta(days=3))
        with connections["default"].cursor() as cursor:  # Nothing here has to outlast a crash.
            cursor.execute("ALTER SYSTEM SET fsync = off")
            cursor.execute("SELECT pg_reload_conf()")
        prepare_database()
        yield Stage(url, providers, add_cast(), demo_clock, desk)


def _fork_desk(listener: socket.socket) -> Child:
    """`serve`, in a process that waits for its cue and dies with this one."""

    def main() -> None:
        signal.sigwait([START_SIGNAL])
        _load_config()
        port = listener.getsockname()[1]
        listener.close()  # It has kept the port for us until now.
        arguments = ["refund-desk", "serve", f"--port={port}", "--web-processes=1"]
        serve.Command(stdout=io.StringIO()).run_from_argv(arguments)

    signal.pthread_sigmask(signal.SIG_BLOCK, [START_SIGNAL])
    desk = Child("desk", main, own_group=True)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [START_SIGNAL])
    listener.close()
    return desk


def _load_config() -> None:
    settings.DESK_CONFIG = configuration.load(settings.DESK_HOME / "config.toml")


def _as_toml(accounts: Mapping[str, Mapping[str, Any]]) -> str:
    return "".join(
        f"[accounts.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())
        for name, table in accounts.items()
    )


def _set_signals(handler: Any) -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, handler)


def stop_database() -> None:
    """The home is removed next, which must wait until the server has left it."""
    clients.close_all()
    connections.close_all()
    server = embedded.server_in(settings.DESK_HOME)
    server.release()
    give_up_at = time.monotonic() + embedded.STOP_SECONDS
    with suppress(FileNotFoundError), (server.directory / "keeper.lock").open() as post:
        while (
            not supervisor.try_lock(post.fileno(), fcntl.LOCK_SH) and time.monotonic() < give_up_at
        ):
            time.sleep(embedded.POLL_SECONDS)
