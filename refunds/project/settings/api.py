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
    "DEFAULT_SCHEMA_CLASS": "refunds.api.openapi.DeskSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "refunds.api.errors.reply_to",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Refund Desk",
    "VERSION": "1",
    "DESCRIPTION": "Request a refund under a reference of your own, and repeat the request until "
    "you hear. The desk gets it approved, sends it once, and tells you each change of state.",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SORT_OPERATIONS": False,
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}
