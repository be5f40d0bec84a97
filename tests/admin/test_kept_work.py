"""What a person typed is not lost, and what they repeat is not done twice."""

from django.test import Client

from refunds.models import Approval, User
from tests.admin.conftest import Visitor

LONG_NOTE = "\r\n".join(["x" * 39] * 100) + "."


def test_a_line_break_counts_once_as_it_does_in_the_browser(desk, as_):
    refund = desk.request()
    as_("approver").post("reject", refund.pk, note=LONG_NOTE)
    assert len(Approval.objects.get().note) == 4000


def test_a_form_with_a_refused_token_is_kept_only_if_it_is_from_the_desk(desk):
    refund, client = desk.request(), Client(enforce_csrf_checks=True)
    client.force_login(desk.cast.approver)

    def reject(origin):
        address = f"/refunds/{refund.pk}/reject/"
        return client.post(address, {"note": "Too late"}, headers={"Origin": origin}, follow=True)

    assert reject("https://other.example").status_code == 403
    assert client.get("/account/unsent-form/").url == "/"
    page = reject("http://testserver").text
    assert "Too late" in page
    assert f"{refund.reference}, $100.00" in page
    assert desk.state(refund) == "awaiting_approval"


def test_a_stranger_cannot_store_a_large_form(client, db):
    client.post("/request/", {"reason": "x" * 200_000})
    assert "unsent_form" not in client.session


def test_the_currency_starts_as_the_requesters_own_last(desk, as_):
    desk.request(currency="EUR")
    desk.request(currency="GBP", actor=desk.cast.shop)
    assert as_("requester").get("request").context["form"].initial["currency"] == "EUR"


def test_a_repeated_form_makes_no_second_token(cast, as_):
    admin = as_("admin")
    assert 'name="made_before" value="0"' in admin.get("person", cast.shop.pk).text

    pages = [admin.post("token_add", cast.shop.pk, made_before="0") for _ in range(2)]

    assert "No further token was made" in pages[1].words
    assert cast.shop.tokens.count() == 1


def test_the_command_for_a_lost_phone_resets_the_second_factor(cast, as_):
    words = as_("admin").get("person", cast.operator.pk).words
    assert "lost phone:refund-desk reset_user operator --second-factor" in words


def test_someone_with_no_role_is_told_what_to_do_and_can_sign_out(db):
    words = Visitor(User.objects.create(username="new")).get("index").words
    assert "You need a role You are signed in as new. Ask an admin for a role" in words
    assert "Sign out" in words


def test_a_refusal_gives_the_note_back(desk, as_):
    refund = desk.sent()
    page = as_("approver").post("reject", refund.pk, note="<b>Rang</b> the shop")
    assert "Your note was not saved: “<b>Rang</b> the shop”" in page.words

    page = as_("approver").post("reject", desk.request().pk, note="No receipt")
    assert "not saved" not in page.words


def test_a_case_that_cannot_be_closed_gives_the_note_back(desk, as_):
    case = desk.sent(payment="pi_mistyped").cases.get()
    page = as_("operator").act("close", case, note="Asked the bank", resolution="no-such")
    assert "Your note was not saved: “Asked the bank”" in page.words
