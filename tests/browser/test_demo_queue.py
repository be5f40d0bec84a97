"""Two people clear the demo's whole queue, each time by the step that the page advises."""

from datetime import timedelta
from types import SimpleNamespace

from playwright.sync_api import expect

from refunds.demo import shop
from refunds.demo.month import plant_month
from refunds.demo.stage import Stage
from tests.admin.scenes import beat
from tests.browser.checks import check_accessibility
from tests.browser.test_days import confirm, press

MOST_STEPS = 40


def play_the_demo(desk):
    """Its own story, on the test's clock and database."""
    present, providers = desk.clock.now(), {}
    for name, table in shop.ACCOUNTS.items():
        settings = dict(table)
        providers[name] = desk.simulator.provider(settings.pop("provider"), f"demo-{name}")
        desk.add_account(name, providers[name], **settings)
    clock = SimpleNamespace(
        now=desk.clock.now, go_back=lambda **ago: desk.clock.set(present - timedelta(**ago))
    )
    story = shop.Shop(Stage("", providers, desk.cast, clock, None))
    books = {"account": shop.LAST_MONTH, "provider": providers[shop.LAST_MONTH]}
    plant_month(**books, cast=desk.cast, clock=desk.clock, present=present)
    story.play()
    clock.go_back()
    return story


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def agree(page, name):
    press(page, name)
    confirm(page, name)


def look_up(page):
    page.get_by_role("button", name="Look up").click()


def find_not_made(page):
    follow(page, "Record a finding")
    page.get_by_label("The refund was not made").check()
    page.get_by_label("Evidence").fill("Support has no such refund.")
    press(page, "Record the finding")


def replace(page):
    follow(page, "Replace")
    agree(page, "Request the replacement")


def pay_the_rest(page):
    follow(page, "Pay the rest")
    check_accessibility(page)
    press(page, "Request the rest")


def recover(page):
    follow(page, "Recovered")
    check_accessibility(page)
    page.get_by_label("Bank transfer").check()
    page.get_by_label("Note").fill("On Monday's statement.")
    press(page, "Record it")


def close(page):
    press(page, "Close the case")
    dialog = page.get_by_role("dialog")
    if dialog.get_by_role("radio").count():
        dialog.get_by_label("Paid another way").check()
    dialog.get_by_label("What did you find?").fill("Checked with the provider.")
    dialog.locator(".primary").click()


def cancel(page):
    press(page, "Cancel the refund")
    page.get_by_role("dialog").get_by_role("textbox").fill("The dispute pays it.")
    page.get_by_role("dialog").locator(".primary").click()


def approve_new_try(page):
    if (new_try := page.get_by_role("link", name="Try 2")).count():
        new_try.click()
    agree(page, "Approve")


def confirm_adjustment(page):
    check_accessibility(page)
    agree(page, "Confirm the adjustment")


STEPS = {
    "ask_provider": find_not_made,
    "failed": replace,
    "late_failure": replace,
    "underpaid": pay_the_rest,
    "overpaid": recover,
    "outside_pending": look_up,
    **dict.fromkeys(("outside_failed", "outside_refund", "dispute", "mismatch"), close),
    **dict.fromkeys(("unmatched_report_row", "missing_from_report"), close),
    "replay": look_up,
    "held": cancel,
    "confirm_finding": lambda page: agree(page, "Confirm the finding"),
    "confirm_adjustment": confirm_adjustment,
    "agree_to_close": lambda page: agree(page, "Agree and close"),
    "approve_new_try": approve_new_try,
}


def take_first_step(page, tab):
    page.goto(f"/?tab={tab}")
    group = page.locator("form.group").first
    if not group.count():
        return None
    step = group.get_attribute("aria-labelledby").removeprefix("step-")
    group.locator("td.name a").first.click()
    page.wait_for_load_state()
    STEPS[step](page)
    expect(page.locator("p.notice[role=status]:visible")).to_have_count(1)
    return step


def test_two_people_clear_the_demos_queue(desk, visit):
    story = play_the_demo(desk)
    beat(desk)
    operator, approver = visit(desk.cast.operator, "/owed/"), visit(desk.cast.approver, phone=True)
    check_accessibility(operator)
    approver.goto("/owed/?side=overpaid")
    expect(approver.get_by_role("table", name="Oldest first")).to_contain_text("$35.00")
    check_accessibility(approver)

    taken = []
    while step := take_first_step(operator, "you") or take_first_step(approver, "second"):
        taken.append(step)
        assert len(taken) < MOST_STEPS, taken
        story.work()
    for _ in range(3):  # The desk finishes what it is handling.
        desk.clock.advance(seconds=shop.RECHECK_SECONDS * 2)
        story.work()

    assert {"underpaid", "overpaid", "confirm_adjustment", "approve_new_try"} <= set(taken)
    operator.goto("/")
    expect(operator.get_by_role("navigation", name="Queue").locator(".count")).to_have_text(
        ["0"] * 3
    )
    expect(operator.get_by_role("region", name="Money at risk")).to_contain_text("Nothing")
    follow(operator, "Owed")
    counts = operator.get_by_role("navigation", name="Balances").locator(".count")
    expect(counts).to_have_text(["0", "0"])
    made = story.stripe.all_refunds()
    keys = [each.marker.partition("-")[0] for each in made if each.status == "succeeded"]
    assert len(keys) - len(set(keys)) == 1  # The double that the story began with.
