"""Finds the machine's PostgreSQL programs."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from refunds.domain.errors import DeskError

OLDEST_MAJOR = 14  # The oldest that Django 5.2 supports.
HOW_TO_INSTALL = (
    "`apt-get install postgresql`, `brew install postgresql@17` or "
    "`conda install -c conda-forge postgresql`"
)
# Debian, Red Hat, Homebrew and Postgres.app keep their programs off the PATH.
USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


@dataclass(frozen=True)
class Program:
    path: Path
    major: int


def installed(name: str) -> list[Program]:
    """Every usable copy of one program, newest first."""
    found = []
    for path in dict.fromkeys(_candidates(name)):
        answer = subprocess.run([path, "--version"], capture_output=True, text=True, check=False)
        version = re.search(r"\(PostgreSQL\) (\d+)", answer.stdout)
        if version and int(version[1]) >= OLDEST_MAJOR:
            found.append(Program(path, int(version[1])))
    return sorted(found, key=lambda program: -program.major)


def _candidates(name: str) -> Iterator[Path]:
    for place in USUAL_PLACES:
        yield from Path("/").glob(f"{place}/{name}")
    if on_path := shutil.which(name):
        yield Path(on_path).absolute()


def server_for(data: Path) -> Path:
    """The `postgres` that wrote this data directory or, for a new one, the newest."""
    servers = installed("postgres")
    if not servers:
        raise DeskError(
            "no_postgres",
            f"The desk needs PostgreSQL {OLDEST_MAJOR} or newer, and found none. "
            f"Install it with {HOW_TO_INSTALL}, or set DATABASE_URL.",
        )
    if not data.exists():
        return servers[0].path.resolve()
    wanted = (data / "PG_VERSION").read_text().strip()
    for server in servers:
        if str(server.major) == wanted:
            return server.path.resolve()
    raise DeskError(
        "other_postgres",
        f"The database in {data} was made by PostgreSQL {wanted}, but this machine has "
        f"{servers[0].major}; it was left untouched. Install PostgreSQL {wanted}, or restore a "
        "backup into a new home.",
    )


def client_for(name: str, server_major: int) -> Path:
    """The oldest copy that can serve this server: a newer one writes SQL that it may not know."""
    usable = [program for program in installed(name) if program.major >= server_major]
    if not usable:
        raise DeskError(
            "no_postgres",
            f"This needs {name} from PostgreSQL {server_major} or newer, and found none. "
            f"Install it with {HOW_TO_INSTALL}.",
        )
    return usable[-1].path
