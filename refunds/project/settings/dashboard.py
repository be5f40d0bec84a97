"""Settings of the dashboard. Every upper-case name here becomes a setting."""

DASHBOARD_APPS = ["unfold.apps.BasicAppConfig"]
DASHBOARD_MIDDLEWARE: list[str] = []
DASHBOARD_CONTEXT_PROCESSORS = ["refunds.admin.navigation.frame"]
DASHBOARD_TEMPLATE_TAGS = ["django.templatetags.static", "refunds.admin.tags"]
