from refunds.models import ProviderRefund
from refunds.services.lookups import look_up_payment
from tests.admin.rules import EVERYONE, Rule


def outside(world):
    payment = world.desk.payment()
    made = world.desk.provider.add_outside_refund(payment, 20_00)
    look_up_payment(account=world.desk.account, payment_id=payment, options={})
    return {"outside_id": ProviderRefund.objects.get(provider_id=made.id).pk}


RULES = {
    "outside_refunds": Rule(EVERYONE),
    "outside_refund": Rule(EVERYONE, arguments=outside),
    "outside_evidence": Rule(EVERYONE, arguments=outside),
    "outside_lookup": Rule("operator", "POST", outside),
    "outside_apply": Rule("operator", "POST", outside),
    "outside_accept": Rule("operator", "POST", outside),
}
