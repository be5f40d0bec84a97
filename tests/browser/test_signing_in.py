from playwright.sync_api import expect

from tests.browser.checks import check_accessibility
from tests.support.signin import PASSWORD, code_for, enrol, person


def sign_in(page):
    page.get_by_label("User name").fill("maria")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def test_new_operator_sets_a_password_enrols_and_signs_in(cast, visit, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    second_admin = person("second", "admin")
    enrol(cast.admin), enrol(second_admin)
    admin = visit(cast.admin, "/people/new/")
    admin.get_by_label("User name").fill("maria")
    admin.get_by_role("button", name="Add user").click()
    link = admin.locator("#secret").inner_text()

    second = visit(second_admin, "/people/")
    second.get_by_role("link", name="maria").click()
    second.get_by_label("Operator").check()
    second.get_by_role("button", name="Save roles").click()
    expect(second.get_by_text("The roles are saved.")).to_be_visible()
    check_accessibility(second)

    page = visit(None, link, phone=True)
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("The same again").fill(PASSWORD)
    page.get_by_role("button", name="Set password").click()
    sign_in(page)

    page.get_by_text("Cannot scan it?").click()
    key = page.locator("#key").inner_text()
    check_accessibility(page)
    page.get_by_label("Authenticator code").fill(code_for(key))
    page.get_by_role("button", name="Turn on").click()
    assert len(page.locator("#codes").inner_text().split()) == 10
    page.get_by_role("link", name="I have saved them").click()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Sign out").click()

    sign_in(page)
    page.get_by_label("Code").fill(code_for(key, steps_ahead=1))
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Review queue")).to_be_visible()
