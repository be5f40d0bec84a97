import pytest

from refunds.models import Refund


@pytest.fixture
def form(desk):
    return {
        "account": desk.account,
        "payment": desk.payment(),
        "amount": "12,50",
        "currency": "usd",
        "reference": "order-7-refund-1",
        "reason": "Damaged",
    }


def after_the_preview(form, page):
    return form | {
        "shown_payment": page.context["shown_payment"],
        "shown_money": str(page.context["intent"].money),
        "choices": " ".join(page.context["form"].choices),
    }


def test_the_payment_is_shown_first_and_a_second_press_is_harmless(form, as_):
    requester = as_("requester")
    page = requester.post("request", **form)
    assert "Captured $250.00" in page.words
    assert "Request $12.50" in page.words
    assert not Refund.objects.exists()

    form = after_the_preview(form, page)
    assert "The refund is requested." in requester.post("request", **form).words
    assert "Nothing new was made." in requester.post("request", **form).words
    assert "is taken by a refund with" in requester.post("request", **form | {"amount": "9"}).words
    assert Refund.objects.get().amount_minor == 12_50


def test_a_change_after_the_preview_is_shown_again(desk, form, as_):
    requester = as_("requester")
    form = after_the_preview(form, requester.post("request", **form))

    for change in ({"amount": "125"}, {"payment": desk.payment()}):
        assert "Is this the right payment?" in requester.post("request", **form | change).words
    assert not Refund.objects.exists()


def test_bad_input_is_named_beside_its_field_and_nothing_typed_is_lost(form, as_):
    requester = as_("requester")
    for field, value, cause in [
        ("amount", "1,250", "1,250"),
        ("amount", "€5", "does not stand for USD"),
        ("amount", "250.01", "Only $250.00"),
        ("currency", "XYZ", "ISO 4217"),
        ("payment", "pi_missing", "no such payment"),
        ("payment", "../balance", "pi_"),
        ("reference", "a\u200bb", "invisible"),
        ("provider_options", "[1]", "JSON object"),
        ("provider_options", "[" * 100_000, "at most"),
    ]:
        page = requester.post("request", **form | {field: value})
        assert cause in page.context["form"].errors[field][0]
        assert "Damaged" in page.words
    assert not Refund.objects.exists()


def test_a_refund_can_be_requested_while_the_provider_is_down(desk, form, as_):
    desk.provider.go_down("503")
    page = as_("requester").post("request", **form)

    assert "The payment could not be read." in page.words
    as_("requester").post("request", **after_the_preview(form, page))
    assert Refund.objects.count() == 1


def test_a_payments_choices_are_asked_for(desk, form, as_):
    requester = as_("requester")
    form["payment"] = desk.payment(destination="acct_1")
    form = after_the_preview(form, requester.post("request", **form))

    assert "choice_reverse_transfer" in requester.post("request", **form).context["form"].errors
    requester.post("request", **form, choice_reverse_transfer="False")
    assert Refund.objects.get().provider_options == {"reverse_transfer": False}


def test_a_replacement_supplies_the_choice_that_was_missing(desk, as_):
    refund, operator = desk.approved(payment=desk.payment(destination="acct_1")), as_("operator")
    assert operator.get("refund", refund.pk).context["actions"][0].name == "cancel"

    operator.post("cancel", refund.pk)
    assert "Reverse transfer?" in operator.get("replace", refund.pk).words
    operator.post("replace", refund.pk, amount="100", reason="x", choice_reverse_transfer="True")
    desk.approve(Refund.objects.get(generation=2))
    desk.work()
    assert [each.details["reverse_transfer"] for each in desk.at_provider(refund)] == [True]
