from reconciliation.models.alerts import AlertChannel, Announcement
from reconciliation.models.exports import JournalExport
from reconciliation.models.fetches import ReportFetch
from reconciliation.models.inbound import StoredNotice, Sweep
from reconciliation.models.reports import (
    MonthClose,
    Report,
    ReportLine,
    ReportMovement,
    ReportRow,
    UploadChunk,
)

__all__ = [
    "AlertChannel",
    "Announcement",
    "JournalExport",
    "MonthClose",
    "Report",
    "ReportFetch",
    "ReportLine",
    "ReportMovement",
    "ReportRow",
    "StoredNotice",
    "Sweep",
    "UploadChunk",
]
