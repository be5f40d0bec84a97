from tests.api.support import refusal


def test_an_adjustment_is_recorded_once_confirmed_by_another_and_lowers_the_balance(api, desk):
    refund, _ = desk.sent("56.00", fault="refuse"), desk.sent()
    path = f"refunds/{refund.pk}/adjustments/"
    body = {"kind": "paid_another_way", "amount": "50.00", "note": "Wired", "method": "other"}
    made, again = (api.post("operator", path, **body) for _ in range(2))
    assert (made.status_code, again.status_code, again.json()) == (201, 200, made.json())
    assert refusal(api.post("operator", path, **body | {"amount": "57.00"}))[0] == 409

    confirm = f"adjustments/{made.json()['id']}/confirm/"
    assert refusal(api.post("operator", confirm))[0] == 403
    assert api.post("approver", confirm).json()["confirmed_by"] == "approver"

    (balance,) = api.results("balances/", open="true", account="stripe")
    assert [balance[name] for name in ("owed", "paid", "outstanding")] == ["56.00", "0.00", "6.00"]
    assert api.results("balances/", reference=refund.reference.upper()) == [balance]
    assert len(api.results("balances/")) == 2
    told = api.results("events/", type="adjustment.*")
    assert [each["type"] for each in told] == ["adjustment.recorded", "adjustment.confirmed"]
