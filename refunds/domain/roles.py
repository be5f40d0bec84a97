from enum import StrEnum


class Role(StrEnum):
    REQUESTER = "requester"
    APPROVER = "approver"
    OPERATOR = "operator"
    AUDITOR = "auditor"
    ADMIN = "admin"
    MONITOR = "monitor"


# Who reads cases, findings, reports, the books and deliveries.
BACK_OFFICE = (Role.OPERATOR, Role.APPROVER, Role.AUDITOR, Role.ADMIN)
# Who reads refunds, with their batches, events and accounts. A monitor reads the metrics alone.
REFUND_READERS = (Role.REQUESTER, *BACK_OFFICE)
