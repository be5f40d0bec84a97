import re
import socket
import tomllib

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from refunds import configuration


def test_help_lists_the_desks_commands_and_leaves_the_home_alone(install):
    desk = install()
    listed = re.findall(r"^  (\w+)", desk.run("--help"), re.MULTILINE)
    assert {"serve", "worker", "backup", "verify"} <= set(listed)
    assert "flush" not in listed
    assert not desk.home.exists()


def test_bad_config_is_one_line_that_names_the_key(install):
    desk = install()
    desk.configure('time_zoen = "UTC"')
    assert "time_zoen" in desk.refusal("verify")


@pytest.mark.parametrize("url", ["mysql://desk:hush-hush@localhost/desk", "hush-hush"])
def test_bad_database_url_is_refused_without_being_shown(install, url):
    refusal = install(DATABASE_URL=url).refusal("init")
    assert "DATABASE_URL" in refusal
    assert "hush" not in refusal


def test_missing_database_is_one_line(install, empty_database_url):
    desk = install(DATABASE_URL=f"{empty_database_url}x")
    desk.configure("")
    assert "does not exist" in desk.refusal("verify")


def test_init_writes_examples_that_load_and_never_overwrites(tmp_path, settings, monkeypatch):
    settings.DESK_HOME = tmp_path
    path = tmp_path / "config.toml"
    call_command("init")
    assert path.stat().st_mode & 0o077 == 0
    assert configuration.load(path).accounts == {}

    examples = "\n".join(re.findall(r"^# (\[.*|\w+ = .*)", path.read_text(), re.MULTILINE))
    for name in re.findall(r"env:(\w+)", examples):
        monkeypatch.setenv(name, "whsec_" + "ab" * 32 if "WEBHOOK" in name else "ab" * 32)
    assert "stripe-us" in configuration.parse(tomllib.loads(examples)).accounts

    path.write_text("# Mine")
    call_command("init")
    assert path.read_text() == "# Mine"


def test_older_code_refuses_a_newer_database(db):
    MigrationRecorder(connection).record_applied("refunds", "9999_from_the_future")
    with pytest.raises(CommandError, match="newer Refund Desk"):
        call_command("verify")


def test_models_and_migrations_agree(db):
    call_command("makemigrations", "--check", "--dry-run")


def test_port_in_use_is_named(db):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(CommandError, match=f"{port}: Address already in use"):
            call_command("serve", port=port)


def test_deployment_check_is_clean_behind_a_tls_proxy(install):
    desk = install()
    desk.configure('public_url = "https://refunds.shop.example"')
    assert "no issues (0 silenced)" in desk.run("check", "--deploy", "--fail-level=WARNING")
