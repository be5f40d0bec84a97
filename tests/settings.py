"""The desk's settings in a throw-away home, for pytest and mypy."""

import atexit
import os
import shutil
import tempfile

for _name in [name for name in os.environ if name.startswith(("REFUND_DESK_", "DATABASE_URL"))]:
    del os.environ[_name]

# xdist's workers take the home of the process that started them, and so share its PostgreSQL.
_owner, _, _home = os.environ.get("DESK_TESTS_HOME", "").partition(":")
if _owner != str(os.getppid()) or "PYTEST_XDIST_WORKER" not in os.environ:
    _home = tempfile.mkdtemp(prefix="desk-tests-")
    atexit.register(shutil.rmtree, _home, ignore_errors=True)
    os.environ["DESK_TESTS_HOME"] = f"{os.getpid()}:{_home}"
os.environ["REFUND_DESK_HOME"] = _home

from refunds.project.settings import *  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
SECOND_FACTOR_REQUIRED = False  # So that force_login is enough. tests/people/ turns it on.
