"""Settings of the REST API. Every upper-case name here becomes a setting."""

API_APPS: list[str] = []
API_MIDDLEWARE: list[str] = []
