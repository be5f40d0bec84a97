from tests.batches.files import imported, rows_for


def test_a_batch_is_listed_read_and_approved_with_the_exceptions_seen(api, desk):
    batch = imported(desk, rows_for(desk, 2, payment=desk.payment())).batch
    desk.work()
    [listed] = api.results("batches/")
    assert (listed["count"], listed["totals"]) == (2, [{"amount": "80.00", "currency": "USD"}])
    seen = [each["id"] for each in api.get(f"batches/{batch.pk}/").json()["exceptions"]]

    for _ in range(2):
        reply = api.post("approver", f"batches/{batch.pk}/approve/", seen=seen)
        assert (reply.json()["states"], reply.json()["working"]) == ({"approved": 2}, False)

    desk.work()
    assert len(desk.provider.all_refunds()) == 2
    assert api.post("operator", f"batches/{batch.pk}/cancel/").status_code == 409


def test_an_approval_with_no_body_accepts_no_exception(api, desk):
    batch = imported(desk, rows_for(desk, 2, payment=desk.payment())).batch
    assert api.post("approver", f"batches/{batch.pk}/approve/").status_code == 200
    desk.work()
    assert len(desk.provider.all_refunds()) == 1


def test_a_rejected_batch_cannot_be_approved(api, desk):
    batch = imported(desk, rows_for(desk, 2)).batch
    assert api.post("approver", f"batches/{batch.pk}/reject/").json()["states"] == {"rejected": 2}
    assert api.post("second_approver", f"batches/{batch.pk}/approve/").status_code == 409
