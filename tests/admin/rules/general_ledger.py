from tests.admin.rules import BACK_OFFICE, Rule

RULES = {"export_journal": Rule(BACK_OFFICE, "GET POST")}
