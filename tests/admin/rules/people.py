from refunds.users import tokens
from tests.admin.rules import Rule

PUBLIC = {
    "account_login",
    "account_inactive",
    "account_logout",
    "set_password",
    "openid_connect_login",
    "openid_connect_callback",
}


def _service(world):
    return {"user_id": world.cast.shop.pk}


def _token(world):
    tokens.issue_token(user=world.cast.shop)
    return _service(world) | {"token_id": world.cast.shop.tokens.first().pk}


RULES = {
    "people": Rule("admin"),
    "person": Rule("admin", "GET", _service),
    "person_add": Rule("admin", "GET POST"),
    "person_roles": Rule("admin", "POST", _service),
    "person_disable": Rule("admin", "POST", _service),
    "person_enable": Rule("admin", "POST", _service),
    "token_add": Rule("admin", "POST", _service),
    "token_revoke": Rule("admin", "POST", _token),
    "erasure": Rule("admin", "GET POST"),
    "erase": Rule("admin", "POST"),
}
