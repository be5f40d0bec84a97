"""Settings of the REST API. Every upper-case name here becomes a setting."""

API_APPS = ["drf_spectacular", "drf_spectacular_sidecar"]
API_MIDDLEWARE = ["refunds.api.errors.explain_wrong_host"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["refunds.api.access.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["refunds.api.access.HasRole"],
    "DEFAULT_THROTTLE_CLASSES": ["refunds.api.access.TokenRate"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "refunds.api.rendering.FirstRenderer",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "refunds.api.errors.reply_to",
}
