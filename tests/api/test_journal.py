def test_a_late_failure_shows_as_a_refund_and_its_reversal(api, desk):
    refund, _ = desk.sent("12.50"), desk.sent()
    desk.provider.fail(refund.provider_refund_id)
    api.post("operator", f"refunds/{refund.pk}/lookup/")

    reversal, booked, debt = api.results("journal/", refund=refund.pk)

    assert [each["kind"] for each in (debt, booked, reversal)] == ["debt", "refund", "reversal"]
    sides = [(line["debit"], line["credit"]) for line in booked["lines"]]
    assert sides == [("12.50", "0.00"), ("0.00", "12.50")]
    assert reversal["lines"][0]["account"] == booked["lines"][1]["account"]
    assert len(api.results("journal/", account="stripe")) == 5
