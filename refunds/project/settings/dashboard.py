"""Settings of the dashboard. Every upper-case name here becomes a setting."""

DASHBOARD_APPS: list[str] = []
DASHBOARD_MIDDLEWARE: list[str] = []
DASHBOARD_CONTEXT_PROCESSORS: list[str] = []
