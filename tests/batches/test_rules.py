"""The preview foretells which approval rules the stored refunds will have."""

from collections import Counter

from django.core.management import call_command

from refunds.services.batches.deciding import reject_batch
from refunds.services.batches.previewing import preview_file
from tests.batches.files import as_csv, imported, rows_for

LARGE = {"name": "Large", "currency": "USD", "over": "50.00", "approvers": 2}
GOODWILL = {"name": "Goodwill", "reason_codes": ["goodwill"], "approvers": 1}


def test_the_preview_counts_the_rules_that_the_batch_then_has(desk):
    desk.configure(approval={"rules": [LARGE, GOODWILL]})
    rows = rows_for(desk, 7, amount="30.00", reason_code="")
    rows[0]["amount"] = "50.01"
    rows[1]["reason_code"] = "goodwill"
    rows[4]["payment"] = rows[2]["payment"]  # Split over two rows.
    imported(desk, [rows[5] | {"reference": "stored", "amount": "25.00"}])
    larger_before = imported(desk, [rows[6] | {"amount": "60.00"}]).batch
    reject_batch(batch_id=larger_before.pk, actor=desk.cast.approver)

    foretold = preview_file(file=as_csv(rows), actor=desk.cast.requester).rules

    stored = imported(desk, rows).batch.refunds.all()
    assert foretold == Counter(rule for refund in stored for rule in refund.approval_rules)
    assert sorted(foretold.values()) == [1, 4]


def test_the_page_and_the_command_name_each_rule(client, desk, tmp_path, capsys):
    automatic = {"currency": "USD", "approvers": 0, "daily_total": "900.00"}
    limit = {"per": "customer", "days": 30, "count": 1}
    desk.configure(approval={"tiers": [automatic], "rules": [LARGE], "limits": [limit]})
    path = tmp_path / "concert.csv"
    path.write_bytes(as_csv(rows_for(desk, 2, amount="60.00")).getvalue())
    client.force_login(desk.cast.requester)

    with path.open("rb") as file:
        page = client.post("/batches/new/", {"file": file}, follow=True).text
    call_command("import_refunds", path, "--as", "requester")

    assert "these refunds can be sent at once" not in page
    for text in (page, capsys.readouterr().out):
        assert "For 2 of these: The rule “Large” asks for 2 approvers." in text
        assert "Limits are checked later" in text
