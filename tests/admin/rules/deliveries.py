from tests.admin.rules import Rule
from tests.api.support import waiting_delivery

RULES = {
    "deliveries": Rule("operator auditor admin"),
    "redeliver": Rule(
        "operator admin", "POST", lambda world: {"delivery_id": waiting_delivery(world.desk).pk}
    ),
    "redeliver_all": Rule(
        "operator admin", "POST", lambda world: {"name": waiting_delivery(world.desk).subscriber_id}
    ),
}
