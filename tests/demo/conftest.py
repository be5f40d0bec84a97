import shutil
import tempfile
from pathlib import Path

import pytest

from tests.project.installation import Installation


@pytest.fixture
def machine(tmp_path):
    """One on which the demo fails if it heeds the real home, the database or a proxy."""
    scratch = Path(tempfile.mkdtemp())
    machine = Installation(
        tmp_path / "real-home",
        TMPDIR=str(scratch),
        DATABASE_URL="not a URL",
        PGSERVICE="no-such-service",
        http_proxy="no-such-scheme://",
        no_proxy="",
    )
    machine.scratch = scratch
    machine.configure("this is not TOML")
    yield machine
    machine.close()
    shutil.rmtree(scratch, ignore_errors=True)
    assert [path.name for path in machine.home.iterdir()] == ["config.toml"]
