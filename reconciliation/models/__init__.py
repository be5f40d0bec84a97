from reconciliation.models.reports import Report, ReportLine, ReportRow, UploadChunk

__all__ = ["Report", "ReportLine", "ReportRow", "UploadChunk"]
