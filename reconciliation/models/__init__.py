from reconciliation.models.alerts import AlertChannel, Announcement
from reconciliation.models.fetches import ReportFetch
from reconciliation.models.inbound import StoredNotice, Sweep
from reconciliation.models.reports import MonthClose, Report, ReportLine, ReportRow, UploadChunk

__all__ = [
    "AlertChannel",
    "Announcement",
    "MonthClose",
    "Report",
    "ReportFetch",
    "ReportLine",
    "ReportRow",
    "StoredNotice",
    "Sweep",
    "UploadChunk",
]
