"""The `refund-desk` command."""

import atexit
import difflib
import gc
import os
import shutil
import signal
import sys
import tempfile

import django
from django.core import management

from refunds import __version__
from refunds.domain.errors import DeskError
from refunds.project import home
from refunds.project.management.summaries import summaries

PROGRAM = "refund-desk"
HELP = ("-h", "--help", "help")
CREATE_A_HOME = ("init", "serve", "restore")
NEED_NO_HOME = (*HELP, "demo", "makemigrations")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "refunds.project.settings"
    try:
        run(sys.argv[1:] or ["help"])
    except (DeskError, management.CommandError) as refusal:
        sys.exit(str(refusal))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except KeyboardInterrupt:
        sys.exit(130)


def run(arguments: list[str]) -> None:
    name = arguments[0]
    if name in ("--version", "version"):
        print(__version__)
        return
    if name in HELP and len(arguments) == 1:
        print(overview())
        return
    needs_none = name in NEED_NO_HOME or "--help" in arguments or "-h" in arguments
    lacks_home = not (needs_none or name in CREATE_A_HOME or home.is_home(home.home_path()))
    refusal = no_home() if lacks_home else None
    if name == "rehearse":  # It reads the real config, and nothing else of the real desk.
        os.environ[home.REHEARSED_CONFIG_VARIABLE] = str(home.home_path() / "config.toml")
        for variable in [each for each in os.environ if each.startswith("PG")]:
            del os.environ[variable]  # libpq's variables could lead to another database.
    if needs_none or lacks_home or name == "rehearse":
        leave_the_real_home_alone()
    elif arguments == ["rotate_secret", "--lost"]:
        home.make_missing_secret(home.home_path())  # The settings do not load without one.
    if name == "demo":
        os.environ["REFUND_DESK_DEMO"] = "1"
    load(name)
    if refusal and name in management.get_commands():
        sys.exit(refusal)
    elif name in HELP or name in management.get_commands():
        management.execute_from_command_line([PROGRAM, *arguments])
    else:
        near = difflib.get_close_matches(name, summaries(), n=1)
        hint = f"Did you mean {near[0]}?" if near else f"`{PROGRAM} --help` lists them."
        sys.exit(f"There is no command {name!r}. {hint}")


def load(name: str) -> None:
    """What imports make lasts as long as the process, so the collector need never look at it."""
    gc.disable()
    django.setup()
    if app := management.get_commands().get(name):
        management.load_command_class(app, name)
    gc.freeze()
    gc.enable()


def no_home() -> str:
    is_set = os.environ.get("REFUND_DESK_HOME")
    return (
        f"There is no desk in {home.home_path()}, and nothing was done. "
        f"{'Correct' if is_set else 'Set'} REFUND_DESK_HOME, or make a new desk with: "
        f"{PROGRAM} init"
    )


def leave_the_real_home_alone() -> None:
    for name in ("DATABASE_URL", "REFUND_DESK_SECRET_KEY", "REFUND_DESK_RETIRED_SECRET_KEYS"):
        os.environ.pop(name, None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the clean-up below runs.
    os.environ["REFUND_DESK_HOME"] = scratch = tempfile.mkdtemp(prefix="refund-desk-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)


def overview() -> str:
    lines = [f"usage: {PROGRAM} COMMAND [--help]", ""]
    lines += [f"  {name:<16}{summary}" for name, summary in summaries().items()]
    return "\n".join([*lines, "", "REFUND_DESK_HOME holds config.toml, the secret and the data."])
