from reconciliation.models.hearing import StoredNotice, Sweep
from reconciliation.models.reports import Report, ReportLine, ReportRow, UploadChunk

__all__ = ["Report", "ReportLine", "ReportRow", "StoredNotice", "Sweep", "UploadChunk"]
