from refunds.services.adjustments import record_adjustment
from tests.admin.rules import BACK_OFFICE, Rule
from tests.admin.scenes import failed


def owed(world):
    return {"refund_id": failed(world.desk).pk}


def adjustment(world):
    terms = {"kind": "waived", "amount": "5.00", "note": "Agreed by phone."}
    recorded = record_adjustment(actor=world.cast.second_operator, **owed(world), **terms)
    return {"adjustment_id": recorded.adjustment.pk}


RULES = {
    "owed": Rule(BACK_OFFICE),
    "owed_csv": Rule(BACK_OFFICE),
    "owed_xlsx": Rule(BACK_OFFICE),
    "adjust": Rule("operator", "GET POST", lambda world: owed(world) | {"kind": "waived"}),
    "pay_rest": Rule("requester operator", "GET POST", owed),
    "adjustment_confirm": Rule("operator approver", "POST", adjustment),
    "adjustment_dismiss": Rule("operator approver", "POST", adjustment),
}
