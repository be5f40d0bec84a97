"""The desk's settings in a throw-away home, for pytest and mypy."""

import atexit
import os
import shutil
import tempfile

for _name in [name for name in os.environ if name.startswith(("REFUND_DESK_", "DATABASE_URL"))]:
    del os.environ[_name]

# xdist's workers inherit the run's home, and so share its PostgreSQL.
if "DESK_TESTS_HOME" not in os.environ:
    os.environ["DESK_TESTS_HOME"] = tempfile.mkdtemp(prefix="desk-tests-")
    atexit.register(shutil.rmtree, os.environ["DESK_TESTS_HOME"], ignore_errors=True)
os.environ["REFUND_DESK_HOME"] = os.environ["DESK_TESTS_HOME"]

if all(map(os.path.exists, ["refunds/configuration.py", "refunds/migrations/0001_initial.py"])):  # TEMP
    from refunds.project.settings import *
else:
    SECRET_KEY = "until the core exists"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
