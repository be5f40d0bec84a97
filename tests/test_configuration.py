import pytest

from refunds import configuration
from refunds.domain.errors import InvalidInput

ACCOUNT = '[accounts.us]\nprovider = "stripe"\napi_key = "sk_test_hunter2"\n'
TIER = '[[approval.tiers]]\ncurrency = "USD"\n'


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "config.toml"
    path.write_text(text, encoding=encoding)
    return configuration.load(path)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('time_zon = "UTC"', "time_zon: no such key"),
        ('time_zone = "Mars/Base"', "time_zone"),
        ('public_url = "https://shop.example/desk"', "public_url"),
        (ACCOUNT + "timeout = 3", "accounts.us.timeout: no such key"),
        (ACCOUNT.replace("api_key", "apikey"), "accounts.us.apikey: no such key"),
        (ACCOUNT.replace("stripe", "square"), "accounts.us: provider must be one of"),
        (ACCOUNT.replace("accounts.us", 'accounts."u/s"'), "'u/s'"),
        (ACCOUNT + 'base_url = "http://stripe.example"', "accounts.us.base_url"),
        (ACCOUNT + 'mode = "solo"', "accounts.us.mode"),
        (ACCOUNT + "call_timeout_seconds = 0", "accounts.us.call_timeout_seconds"),
        (ACCOUNT + "replay_window_seconds = 90000", "replay_window_seconds can be at most"),
        (ACCOUNT + "recheck_seconds = []", "accounts.us.recheck_seconds"),
        (ACCOUNT + 'webhook_secret = "env:NO_SUCH_VARIABLE"', "NO_SUCH_VARIABLE is not set"),
        (TIER + "approvers = 0", "daily_total is required"),
        (TIER + "approvers = 1\nup_to = 50.0", "approval.tiers[1].up_to"),
        (TIER + 'approvers = 1\nup_to = "50.001"', "approval.tiers[1].up_to"),
        ("[accounts", "not valid TOML"),
    ],
)
def test_a_bad_config_names_the_key_and_no_secret(tmp_path, text, named):
    with pytest.raises(InvalidInput) as refusal:
        load(tmp_path, text)
    assert named in refusal.value.message
    assert "hunter2" not in refusal.value.message


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, ACCOUNT.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, ACCOUNT)


def test_a_secret_can_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "sk_test_hunter2")
    config = load(tmp_path, ACCOUNT.replace("sk_test_hunter2", "env:KEY"))

    assert config.accounts["us"].api_key.get_secret_value() == "sk_test_hunter2"
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize(
    "tables",
    [
        {"approval": {"tiers": [{"currency": "XYZ", "approvers": 1}]}},
        {"approval": {"tiers": [{"currency": "USD", "up_to": "1,0", "approvers": 1}]}},
        {"subscribers": [{"url": "https://shop.example", "secret": "abcd", "events": ["x"]}]},
    ],
)
def test_a_refusal_ends_in_one_full_stop(tables):
    with pytest.raises(InvalidInput, match=r"[^.]\.$"):
        configuration.parse(tables)
