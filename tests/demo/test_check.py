import re
import socket

import pytest
from django.core.management import CommandError, call_command

from refunds.demo.isolation import refuse_other_hosts

WITH_PROVIDERS_THAT_IGNORE_KEYS = """
from refunds.project import cli
from refunds.simulator import Provider

account_config = Provider.account_config
Provider.account_config = lambda self: self.ignore_keys() or account_config(self)
cli.main()
"""


def measured(output, check):
    rows = (re.split(r"\s{2,}", line.strip()) for line in output.splitlines())
    return [row[2] for row in rows if row[0] == check]


def test_the_check_measures_the_story_and_leaves_nothing(machine):
    output = machine.run("demo", "--check")
    assert measured(output, "State after the lost reply") == ["unknown", "unknown"]
    assert measured(output, "Replay marker") == ["isIkReplay: true", "Idempotent-Replayed: true"]
    assert measured(output, "Refunds at the provider") == ["1", "1", "2"]
    assert measured(output, "Ledger entries after the replay") == ["4"]
    assert measured(output, "Final status") == ["settled", "succeeded"]
    assert not list(machine.scratch.iterdir())


def test_the_check_fails_where_a_replay_pays_twice(machine):
    done = machine.python("-c", WITH_PROVIDERS_THAT_IGNORE_KEYS, "demo", "--check")
    assert done.returncode == 1
    assert measured(done.stdout, "Refunds at the provider") == ["2", "2", "2"], done.stderr
    assert "DIFFERS" in done.stdout


def test_the_demo_refuses_a_home_that_is_not_its_own():
    with pytest.raises(CommandError, match="a home of its own"):
        call_command("demo", "--check")


def test_a_taken_port_is_named():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(CommandError, match="taken"),
    ):
        call_command("demo", f"--port={taken.getsockname()[1]}")


def test_only_loopback_passes_the_guard():
    """The hook is called as a plain function, so no socket is opened."""
    refuse_other_hosts("socket.connect", (None, ("127.0.0.1", 1)))
    with pytest.raises(PermissionError):
        refuse_other_hosts("socket.connect", (None, ("elsewhere", 1)))
    with pytest.raises(PermissionError):
        refuse_other_hosts("socket.getaddrinfo", ("elsewhere", 1))
