from tests.admin.rules import Rule

RULES = {
    "restore": Rule("approver operator auditor admin"),
    "restore_release": Rule("approver", "POST"),
    "restore_release_all": Rule("approver", "POST"),
    "restore_cancel": Rule("approver operator", "POST"),
}
