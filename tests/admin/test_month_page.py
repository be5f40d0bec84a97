def test_a_month_with_nothing_to_compare_is_not_said_to_tie_out(make_desk, as_):
    desk = make_desk("fragment")
    desk.sent()
    words = as_("auditor").get("month", desk.account, 2026, 3).words
    assert "There is nothing to tie out against." in words
    assert "ties out" not in words
