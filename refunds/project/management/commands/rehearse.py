import json
import logging
import os
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.management.base import CommandError

from refunds import __version__
from refunds.project import home
from refunds.project.management.base import DeskCommand
from refunds.project.management.commands._demo_desk import stop_database
from refunds.project.schema import prepare_database
from refunds.rehearsal import run
from refunds.rehearsal.tap import Tap


class Command(DeskCommand):
    help = "Lose replies on purpose on a test account, and print the evidence."
    prepares_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("account", metavar="ACCOUNT")
        parser.add_argument(
            "--payment", metavar="ID", help="a test payment; default: a new one, where possible"
        )
        parser.add_argument(
            "--currency", metavar="CODE", help="of a new payment, or of one that cannot be read"
        )
        parser.add_argument(
            "--record", type=Path, metavar="FILE", help="save the exchanges, for a bug report"
        )

    def handle(self, *, account: str, record: Path | None, **options: Any) -> None:
        real_config = os.environ.get(home.REHEARSED_CONFIG_VARIABLE)
        if not real_config or os.environ.get("DATABASE_URL") or home.has_data(settings.DESK_HOME):
            raise CommandError("It needs a database of its own. Run: refund-desk rehearse")
        settings.DESK_CONFIG = run.config_for(account, Path(real_config))
        logging.disable(logging.WARNING)
        tap = Tap(settings.DESK_HOME)
        with ExitStack() as cleanup:
            if record:
                file = cleanup.enter_context(record.open("x"))  # Never over another file.
                cleanup.callback(_save, tap, file)
            cleanup.callback(stop_database)
            prepare_database()
            run.rehearse(
                account,
                tap,
                payment_id=(options["payment"] or "").strip() or None,
                currency=options["currency"],
                say=self.say_now,
            )


def _save(tap: Tap, file: IO[str]) -> None:
    if exchanges := tap.exchanges():
        json.dump({"version": __version__, "exchanges": exchanges}, file, indent=2)
    else:
        Path(file.name).unlink()
