"""The home: one private directory with the config, the secrets and the embedded database."""

import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs

from refunds.domain.errors import InvalidInput

SECRET_VARIABLE = "REFUND_DESK_SECRET_KEY"
RETIRED_VARIABLE = "REFUND_DESK_RETIRED_SECRET_KEYS"
REHEARSED_CONFIG_VARIABLE = "REFUND_DESK_REHEARSED_CONFIG"  # Set by the command line itself.
SECRET_FILE = "secret_key"  # One key a line: the one in use, then the retired ones.
MIN_SECRET_LENGTH = 32
EXTERNAL_DATABASE_FILE = "uses_database_url"  # Empty. It says that the data is not in the home.


def home_path() -> Path:
    given = os.environ.get("REFUND_DESK_HOME")
    return Path(given or platformdirs.user_data_dir("refund-desk")).expanduser().absolute()


def is_home(path: Path) -> bool:
    """An empty directory is none: it may be a volume that was not mounted."""
    return any((path / name).exists() for name in ("config.toml", SECRET_FILE)) or has_data(path)


def has_data(home: Path) -> bool:
    return (home / "postgres").exists() or (home / EXTERNAL_DATABASE_FILE).exists()


def note_external_database(home: Path) -> None:
    """So that a command which lacks DATABASE_URL does not start an empty embedded database."""
    if os.environ.get("DATABASE_URL", "").strip() and not has_data(home):
        with suppress(OSError):  # A read-only home cannot get an embedded database either.
            (home / EXTERNAL_DATABASE_FILE).touch(mode=0o600)


def open_home() -> Path:
    """Create the home if it is new, and close it to other users."""
    home = home_path()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = home.stat()
        shared_by_design = found.st_mode & stat.S_ISVTX  # Such as /tmp.
        if found.st_mode & 0o077 and found.st_uid == os.geteuid() and not shared_by_design:
            home.chmod(0o700)
    except OSError as error:
        raise InvalidInput(
            "bad_home",
            f"Cannot use {home} as the desk's home: {error.strerror}. "
            "Set REFUND_DESK_HOME to a directory that you can write to.",
        ) from None
    return home


@contextmanager
def private_file(path: Path, *, replace: bool) -> Iterator[IO[bytes]]:
    """Write a file that only its owner can read, and that appears whole or not at all.

    Without `replace`, an existing file stays and FileExistsError is raised.
    """
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def new_secret_key() -> str:
    return secrets.token_urlsafe(48)


def stored_secret_keys(home: Path) -> list[str]:
    path = home / SECRET_FILE
    return path.read_text().splitlines() if path.exists() else []


def store_secret_keys(home: Path, keys: list[str], *, replace: bool = True) -> None:
    with private_file(home / SECRET_FILE, replace=replace) as file:
        file.write("".join(f"{key}\n" for key in dict.fromkeys(keys)).encode())


def make_missing_secret(home: Path) -> None:
    if not os.environ.get(SECRET_VARIABLE, "").strip() and not (home / SECRET_FILE).exists():
        with suppress(FileExistsError):  # Another process that started with us was first.
            store_secret_keys(home, [new_secret_key()], replace=False)


def secret_source(home: Path) -> str:
    is_given = os.environ.get(SECRET_VARIABLE, "").strip()
    return SECRET_VARIABLE if is_given else str(home / SECRET_FILE)


def secret_keys(home: Path) -> list[str]:
    """The key in use, then the retired ones. A key from the environment retires the home's."""
    given = os.environ.get(SECRET_VARIABLE, "").strip()
    if given and len(given) < MIN_SECRET_LENGTH:
        raise InvalidInput(
            "weak_secret",
            f"{SECRET_VARIABLE} needs at least {MIN_SECRET_LENGTH} characters. "
            "Make one with: openssl rand -hex 32",
        )
    if not has_data(home):
        make_missing_secret(home)
    if not given and not (home / SECRET_FILE).exists():
        raise InvalidInput(
            "no_secret",
            f"{home / SECRET_FILE} is missing, and this desk's records are signed with a secret. "
            f"Put the file back, or set {SECRET_VARIABLE}; every backup holds the secret. "
            "If it is lost for good: refund-desk rotate_secret --lost",
        )
    stored = stored_secret_keys(home)
    if not given and not (stored and stored[0]):
        raise InvalidInput(
            "no_secret", f"{home / SECRET_FILE} is empty. Put it back from a backup."
        )
    retired = os.environ.get(RETIRED_VARIABLE, "").split()
    return list(dict.fromkeys(filter(None, [given, *stored, *retired])))
