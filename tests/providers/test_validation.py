import pytest
from pydantic import ValidationError

from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money
from tests.providers.helpers import MONEY, PAYMENTS, config_for, request_for
from tests.support.providers import ADAPTERS


def refusal(name, payment=None, money=MONEY, **options):
    with pytest.raises(InvalidInput) as error:
        payment = PAYMENTS[name] if payment is None else payment
        ADAPTERS[name].validate(payment_id=payment, money=money, options=options)
    return error.value


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_payment_id_of_another_shape_is_refused(name):
    in_url = [] if name == "fragment" else ["..", "pi_1?a=b", "pi_1%2f", "pi_1 ", "pi_é"]
    for payment in ["", "pi_1/../x", "pi_1#x", "pi_1\n", "pi_{{x}}", "pi_" + "1" * 300, *in_url]:
        assert refusal(name, payment).field == "payment"


@pytest.mark.parametrize(
    ("name", "amount", "currency", "spelling"),
    [
        ("stripe", "25.00", "USD", "amount=2500&"),
        ("stripe", "5", "ISK", "amount=500&"),
        ("stripe", "5", "UGX", "amount=500&"),
        ("stripe", "5.00", "MGA", "amount=5&"),
        ("stripe", "5", "JPY", "amount=5&"),
        ("stripe", "5.120", "KWD", "amount=5120&"),
        ("stripe", "5.25", "HUF", "amount=525&"),
        ("fragment", "100.00", "USD", '"amount":"10000"'),
        ("adyen", "5", "CLP", '"value":500}'),
        ("adyen", "5.00", "IDR", '"value":5}'),
        ("adyen", "5.123", "KWD", '"value":5123}'),
        ("paypal", "5", "USD", '"value":"5.00"'),
        ("paypal", "5.00", "HUF", '"value":"5"'),
        ("paypal", "5", "JPY", '"value":"5"'),
    ],
)
def test_amounts_go_out_in_the_providers_own_units(connect, name, amount, currency, spelling):
    adapter = connect(config_for(name, "http://127.0.0.1"))
    assert spelling in request_for(adapter, money=Money.parse(amount, currency)).body


@pytest.mark.parametrize(
    ("name", "amount", "currency", "field", "hint"),
    [
        ("stripe", "5.50", "MGA", "amount", "multiples of 1.00"),
        ("stripe", "5.125", "KWD", "amount", "multiples of 0.010"),
        ("fragment", "5.00", "EUR", "currency", "only USD"),
        ("adyen", "5.50", "IDR", "amount", "multiples of 1.00"),
        ("paypal", "5.50", "TWD", "amount", "multiples of 1.00"),
        ("paypal", "5.000", "KWD", "currency", "cannot refund KWD"),
    ],
)
def test_an_amount_that_would_need_rounding_is_refused(name, amount, currency, field, hint):
    error = refusal(name, money=Money.parse(amount, currency))
    assert error.field == field
    assert hint in error.message


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        *((name, "amount", "1") for name in ADAPTERS),
        ("stripe", "reverse_transfer", "true"),
        ("stripe", "refund_application_fee", 1),
        ("stripe", "connected_account", "acct_1\r\nX: y"),
        ("fragment", "parameters", {"nested": {"a": "b"}}),
        ("fragment", "parameters", ["a"]),
    ],
)
def test_an_unknown_or_bad_option_is_refused(name, option, value):
    error = refusal(name, **{option: value})
    assert error.field == "provider_options"
    assert option in error.message


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stripe", {"reverse_transfer": True, "refund_application_fee": False}),
        ("fragment", {"parameters": {"b": "1", "a": "2"}}),
    ],
)
def test_the_order_of_options_does_not_change_the_request(connect, name, options):
    def backwards(value):
        return {k: backwards(value[k]) for k in reversed(value)} if type(value) is dict else value

    adapter = connect(config_for(name, "http://127.0.0.1"))
    request = request_for(adapter, **options)
    assert request == request_for(adapter, **backwards(options)) != request_for(adapter)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("adyen", "webhook_secret", "not hexadecimal"),
        ("adyen", "webhook_user", "without a password"),
        ("adyen", "base_url", "https://checkout-test.adyen.com/v72"),
        ("stripe", "base_url", "https://api.stripe.com/v1"),
        ("fragment", "webhook_secret", "whsec_***"),
        ("paypal", "webhook_secret", "anything"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(name, key, value):
    config = config_for(name, "http://127.0.0.1") | {key: value}
    with pytest.raises(ValidationError, match=key):
        ADAPTERS[name].settings_class.model_validate(config)


@pytest.mark.parametrize(
    ("name", "base_url", "link"),
    [
        ("stripe", "https://api.stripe.com", "https://dashboard.stripe.com/test/payments/P"),
        ("stripe", "http://127.0.0.1", None),
        ("paypal", "https://api-m.paypal.com", "https://www.paypal.com/activity/payment/R"),
        ("paypal", "http://127.0.0.1", None),
    ],
)
def test_only_a_real_provider_has_a_page_to_link_to(connect, name, base_url, link):
    assert connect(config_for(name, base_url)).link_to(payment_id="P", refund_id="R") == link
