"""Settings of the dashboard. Every upper-case name here becomes a setting."""

# No autodiscovery: the URLconf imports the admins, so that a worker does not.
DASHBOARD_APPS = ["unfold.apps.BasicAppConfig", "django.contrib.admin.apps.SimpleAdminConfig"]
DASHBOARD_MIDDLEWARE: list[str] = []
DASHBOARD_CONTEXT_PROCESSORS = ["refunds.admin.navigation.context"]
DASHBOARD_TEMPLATE_TAGS = ["django.templatetags.static", "refunds.admin.tags"]
