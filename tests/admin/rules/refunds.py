from uuid import uuid4

from tests.admin.conftest import Visitor
from tests.admin.rules import BACK_OFFICE, EVERYONE, Rule


def refund(world):
    return {"refund_id": world.refund.pk}


def case(world):
    return {"case_id": world.case.pk}


def finding(world):
    return {"finding_id": world.finding.pk}


def retraction(world):
    return {"retraction_id": uuid4()}


def attachment(world):
    return {"attachment_id": world.finding.attachments.get().pk}


def run(world):
    reply = Visitor(world.cast.operator).act("look_up", world.refund)
    return reply.resolver_match.kwargs


def account(world):
    return {"name": world.desk.account}


RULES = {
    "index": Rule(BACK_OFFICE, redirected="requester"),
    "refunds": Rule(EVERYONE),
    "refund": Rule(EVERYONE, "GET", refund),
    "evidence": Rule(EVERYONE, "GET", refund),
    "request": Rule("requester", "GET POST"),
    "my_requests": Rule("requester"),
    "approvals": Rule("approver"),
    "refund_actions": Rule("requester operator approver", "POST"),
    "case_actions": Rule("operator approver", "POST"),
    "action_results": Rule("operator", "GET POST", run),
    "approve": Rule("approver", "POST", refund),
    "reject": Rule("approver", "POST", refund),
    "release": Rule("approver", "POST", refund),
    "cancel": Rule("requester operator approver", "POST", refund),
    "lookup": Rule("operator", "POST", refund),
    "replay": Rule("operator", "POST", refund),
    "replace": Rule("requester operator", "GET POST", refund),
    "finding": Rule("operator", "GET POST", refund),
    "finding_confirm": Rule("operator approver", "POST", finding),
    "finding_dismiss": Rule("operator approver", "POST", finding),
    "finding_retract": Rule("operator", "POST", finding),
    "retraction_confirm": Rule("operator approver", "POST", retraction),
    "retraction_dismiss": Rule("operator approver", "POST", retraction),
    "attachment": Rule(BACK_OFFICE, "GET", attachment),
    "case": Rule(BACK_OFFICE, "GET", case),
    "case_assign": Rule("operator", "POST", case),
    "case_note": Rule("operator", "POST", case),
    "case_close": Rule("operator approver", "POST", case),
    "case_keep_open": Rule("operator approver", "POST", case),
    "pause": Rule("operator", "POST", account),
    "resume": Rule("operator", "POST", account),
    "end_wait": Rule("operator approver", "POST", account),
}
