"""The journal as files that accounting packages import, and the record of each export."""
