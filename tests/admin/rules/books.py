from tests.admin.rules import Rule

READERS = "operator approver auditor admin"


def march(world):
    return {"account": world.desk.account, "year": 2026, "month": 3}


RULES = {
    "closes": Rule(READERS),
    "month": Rule(READERS, "GET", march),
    "update_month": Rule(READERS, "POST", march),
    "close_month": Rule("operator", "POST", march),
    "journal": Rule(READERS),
    "payouts": Rule(READERS),
    "payouts_csv": Rule(READERS),
    "journal_csv": Rule(READERS),
    "overview": Rule(READERS),
    "outside_csv": Rule(READERS),
    "overview_csv": Rule(READERS),
    "refunds_csv": Rule(READERS),
    "audit": Rule(READERS, "GET POST"),
    "audit_refunds": Rule(READERS),
    "audit_log": Rule("auditor admin"),
}
