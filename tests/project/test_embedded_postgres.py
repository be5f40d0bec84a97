import os
import pwd
import shutil
import signal

import psutil
import psycopg
import pytest

from refunds.domain.errors import DeskError
from refunds.project.postgres import programs
from refunds.project.postgres.embedded import Server
from tests.project.installation import eventually, is_running

HOLD = """
import pathlib, sys
from refunds.project.postgres.embedded import Server
print(Server(pathlib.Path(sys.argv[1])).attach(), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Too long for a socket's path, and awkward for libpq and the shell."""
    path = tmp_path_factory.mktemp("embedded") / ("Shop, it's München " * 6).strip()
    path.mkdir(mode=0o700)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def server(home):
    server = Server(home)
    yield server
    server.release()


def ask(server, query):
    with psycopg.connect(host=server.attach(), user="desk", dbname="postgres") as connection:
        return connection.execute(query).fetchone()


def answers(server):
    try:
        return ask(server, "SELECT true")
    except psycopg.OperationalError:
        return False


def postmaster(home):
    return psutil.Process(int((home / "postgres/data/postmaster.pid").read_text().split()[0]))


def test_processes_that_start_together_share_one_server_until_the_last_ends(home, install):
    desk = install()
    first, last = (desk.start_python("-c", HOLD, home) for _ in range(2))
    assert first.stdout.readline() and last.stdout.readline()
    shared = postmaster(home)

    first.stdin.close()
    assert first.wait() == 0
    assert is_running(shared)

    last.stdin.close()
    assert last.wait() == 0
    assert not is_running(shared)


def test_server_stops_when_its_last_user_is_killed(home, install):
    user = install().start_python("-c", HOLD, home)
    link = user.stdout.readline().strip()
    running = postmaster(home)
    user.kill()
    eventually(lambda: not is_running(running))
    shutil.rmtree(link.removesuffix("/data"))


def test_server_is_durable_private_and_not_root(server, home):
    settings = "current_setting('fsync'), current_setting('listen_addresses'), upper('é')"
    assert ask(server, f"SELECT {settings}") == ("on", "", "É")
    assert postmaster(home).username() != pwd.getpwuid(0).pw_name
    for path in (home / "postgres", *(home / "postgres").iterdir()):
        assert path.stat().st_mode & 0o077 == 0, path


def test_server_that_crashes_comes_back_with_its_data(server, home):
    ask(server, "SELECT 1; CREATE TABLE kept AS SELECT 7 AS number")
    crashed = postmaster(home)
    crashed.kill()
    eventually(lambda: not is_running(crashed) and answers(server))
    assert ask(server, "SELECT number FROM kept") == (7,)


def test_server_whose_supervisor_is_killed_is_adopted_and_still_stopped(server, home):
    server.attach()
    running = postmaster(home)
    supervisor = running.parent()
    os.kill(supervisor.pid, signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(supervisor.pid))
    assert answers(server)
    server.release()
    eventually(lambda: not is_running(running))


def test_data_of_another_major_version_is_refused_untouched(tmp_path):
    server = Server(tmp_path)
    server.data.mkdir(parents=True)
    (server.data / "PG_VERSION").write_text("99\n")
    with pytest.raises(DeskError, match=r"made by PostgreSQL 99.*left untouched"):
        server.attach()
    server.release()
    assert [(path.name, path.read_text()) for path in server.data.iterdir()] == [
        ("PG_VERSION", "99\n")
    ]


def test_missing_programs_are_named_with_how_to_install_them(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "USUAL_PLACES", ())
    monkeypatch.setenv("PATH", str(tmp_path))
    server = Server(tmp_path)
    with pytest.raises(DeskError, match=r"apt-get install postgresql.*DATABASE_URL"):
        server.attach()
    server.release()
