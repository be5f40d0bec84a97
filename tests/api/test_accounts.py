from refunds.services import accounts
from tests.api.support import refusal


def test_nothing_is_sent_between_pause_and_resume(api, desk):
    paused = api.post("operator", "accounts/stripe/pause/", reason="New key").json()
    assert (paused["paused"], paused["pause_reason"]) == (True, "New key")
    assert api.results("accounts/") == [paused] == [api.get("accounts/stripe/").json()]
    (case,) = api.results("cases/", kind="account")
    assert (case["refund"], case["amount"], case["currency"]) == (None, None, None)
    refund = desk.sent()
    assert desk.at_provider(refund) == []

    assert api.post("operator", "accounts/stripe/resume/").json()["paused"] is False
    desk.work(minutes=1)
    assert len(desk.at_provider(refund)) == 1


def test_two_people_end_the_wait_after_a_restore(api, desk):
    backup_at, end = desk.clock.now(), "accounts/stripe/end-restore-wait/"
    accounts.pause_after_restore(backup_taken_at=backup_at)
    assert refusal(api.post("operator", "accounts/stripe/resume/"))[:2] == (409, "restore_wait")
    assert refusal(api.post("operator", end))[:2] == (409, "restore_wait")

    accounts.note_coverage(name="stripe", since=backup_at, until=desk.clock.now())
    for _ in range(2):
        assert api.post("operator", end).json()["early_resume_by"] == "operator"
    assert api.post("approver", end).json()["paused"] is False


def test_no_setting_of_an_account_is_shown(api, desk):
    config = desk.provider.account_config()
    shown = api.get("accounts/").content.decode()
    assert config["api_key"] not in shown
    assert config["base_url"] not in shown
