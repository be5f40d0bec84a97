import pytest
from django.core.management import CommandError, call_command

from refunds.domain.errors import DeskError
from refunds.project import home


def test_secret_is_generated_once_and_kept_private(tmp_path):
    assert home.secret_keys(tmp_path) == home.secret_keys(tmp_path)
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [
        ("secret_key", 0o600)
    ]


def test_secret_from_the_environment_retires_the_generated_one(tmp_path, monkeypatch):
    (generated,) = home.secret_keys(tmp_path)
    monkeypatch.setenv(home.SECRET_VARIABLE, "n" * 50)
    monkeypatch.setenv(home.RETIRED_VARIABLE, "older oldest")
    assert home.secret_keys(tmp_path) == ["n" * 50, generated, "older", "oldest"]


def test_guessable_secret_is_refused_without_being_shown(tmp_path, monkeypatch):
    monkeypatch.setenv(home.SECRET_VARIABLE, "hunter2")
    with pytest.raises(DeskError, match="at least") as refusal:
        home.secret_keys(tmp_path)
    assert "hunter2" not in refusal.value.message


def test_home_made_by_hand_is_closed_to_other_users(tmp_path, monkeypatch):
    tmp_path.chmod(0o755)
    monkeypatch.setenv("REFUND_DESK_HOME", str(tmp_path))
    assert home.open_home().stat().st_mode & 0o777 == 0o700


def test_home_that_is_a_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("REFUND_DESK_HOME", str(tmp_path / "file"))
    with pytest.raises(DeskError, match="REFUND_DESK_HOME"):
        home.open_home()


def test_rotation_keeps_every_old_secret(tmp_path, settings):
    settings.DESK_HOME = tmp_path
    (first,) = home.secret_keys(tmp_path)
    call_command("rotate_secret")
    second = home.secret_keys(tmp_path)[0]
    call_command("rotate_secret")
    assert home.secret_keys(tmp_path)[1:] == [second, first]


def test_rotation_explains_a_secret_that_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv(home.SECRET_VARIABLE, "n" * 50)
    with pytest.raises(CommandError, match=home.RETIRED_VARIABLE):
        call_command("rotate_secret")
