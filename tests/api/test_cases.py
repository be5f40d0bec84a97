import pytest

from tests.api.support import refusal


@pytest.fixture
def failed(desk):
    """The path of a failed refund's case."""
    return f"cases/{desk.sent('900.00').cases.get().pk}/"


def test_cases_are_filtered(api, desk, failed):
    unknown = desk.sent(fault="lost_reply")
    (case,) = api.results("cases/", open="true", refund=unknown.pk)
    shown = [case[name] for name in ("kind", "refund", "amount", "currency")]
    assert shown == ["unknown", str(unknown.pk), "100.00", "USD"]
    assert api.results("cases/", kind="failed", account="stripe") == [api.get(failed).json()]

    api.post("operator", f"refunds/{unknown.pk}/lookup/")
    assert api.ids("cases/", open="false") == [case["id"]]
    assert len(api.ids("cases/", open="true")) == 1
    assert len(api.ids("cases/")) == 2
    for name in ("open", "refund", "kind", "account"):
        assert refusal(api.get("cases/", **{name: "perhaps"}))[::2] == (400, name)


def test_an_unknown_case_never_closes_by_hand(api, desk):
    case = desk.sent(fault="lost_reply").cases.get()
    reply = api.post("operator", f"cases/{case.pk}/close/", resolution="not_owed")
    assert refusal(reply)[:2] == (409, "not_closable")


def test_a_case_is_taken_given_and_dropped(api, failed):
    def assign(**body):
        return api.post("operator", f"{failed}assign/", **body)

    assert assign().json()["owner"] == "operator"
    assert assign(assignee="Second_Operator").json()["owner"] == "second_operator"
    assert assign(owner=None).json()["owner"] is None
    assert refusal(assign(owner="nobody")) == (400, "unknown_user", "owner")
    assert refusal(assign(owner="operator", user="approver"))[:2] == (400, "repeated_field")


def test_notes_are_kept_in_order(api, failed):
    assert api.post("operator", f"{failed}notes/", text="Wrote to the bank").status_code == 201
    assert api.post("operator", f"{failed}notes/", note="No answer").json()["author"] == "operator"
    assert api.post("operator", f"{failed}notes/", text=" ").status_code == 400
    notes = api.get(failed).json()["notes"]
    assert [note["text"] for note in notes] == ["Wrote to the bank", "No answer"]


def test_writing_off_takes_two_people(api, failed):
    def close(who, **body):
        return api.post(who, f"{failed}close/", **body)

    assert refusal(close("operator"))[::2] == (400, "resolution")
    assert close("approver", resolution="not_owed").status_code == 403
    assert refusal(close("operator", resolution="not_owed"))[::2] == (400, "note")
    assert close("operator", resolution="not_owed", note="Returned late").json()["open"]
    assert api.post("approver", f"{failed}withdraw-closing/").json()["resolution"] is None
    for _ in range(2):
        assert close("operator", resolution="Paid another way", note="By transfer").json()["open"]
    closed = close("approver").json()
    shown = [closed[name] for name in ("open", "resolution", "closed_by", "seconded_by")]
    assert shown == [False, "paid_another_way", "operator", "approver"]


def test_agreeing_in_ones_own_words_needs_the_version_that_was_read(api, failed):
    def close(who, **body):
        return api.post(who, f"{failed}close/", resolution="not_owed", **body)

    before = api.get(failed).json()["version"]
    proposed = close("operator", note="Fraud").json()["version"]
    for seen in (None, before):
        assert refusal(close("second_operator", note="No fraud", seen=seen))[:2] == (409, "changed")
    assert [note["text"] for note in api.get(failed).json()["notes"]] == ["No fraud"]
    assert not close("second_operator", note="Fraud after all", seen=proposed).json()["open"]


def test_a_bare_agreement_never_lands_on_another_proposal(api, failed):
    def close(who, **body):
        return api.post(who, f"{failed}close/", resolution="not_owed", **body)

    close("operator", note="Fraud")
    api.post("operator", f"{failed}withdraw-closing/")
    assert refusal(close("second_operator"))[:2] == (409, "changed")
    close("operator", note="Returned elsewhere")
    assert refusal(close("second_operator"))[:2] == (409, "changed")
    assert not close("second_operator", note="Returned elsewhere").json()["open"]
