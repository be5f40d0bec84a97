from reconciliation.models.alerts import AlertChannel, Announcement
from reconciliation.models.hearing import StoredNotice, Sweep
from reconciliation.models.reports import Report, ReportLine, ReportRow, UploadChunk

__all__ = [
    "AlertChannel",
    "Announcement",
    "Report",
    "ReportLine",
    "ReportRow",
    "StoredNotice",
    "Sweep",
    "UploadChunk",
]
