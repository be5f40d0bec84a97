"""Django's settings. Users set nothing here: they have config.toml and the environment."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from refunds import __version__, configuration
from refunds.project import home
from refunds.project.postgres.server_settings import server_settings

DESK_HOME = home.open_home()
DESK_CONFIG = configuration.load(DESK_HOME / "config.toml")
DEMO = os.environ.get("REFUND_DESK_DEMO") == "1"

_keys = home.secret_keys(DESK_HOME)
SECRET_KEY = _keys[0]
# These only verify old audit entries. They are not SECRET_KEY_FALLBACKS, because a leaked key
# must stop opening sessions.
RETIRED_SECRET_KEYS = _keys[1:]

PUBLIC_URL = urlsplit(str(DESK_CONFIG.public_url or ""))
BEHIND_TLS = PUBLIC_URL.scheme == "https"

# A wheel carries templates/ and static/ inside this package; a checkout has them at the top.
_package = Path(__file__).resolve().parent
ASSETS = _package if (_package / "templates").is_dir() else _package.parents[1]

DATABASES = {"default": server_settings(DESK_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS: list[str] = []
if _host := PUBLIC_URL.hostname:
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS.append(f"{PUBLIC_URL.scheme}://{PUBLIC_URL.netloc}")

CSRF_FAILURE_VIEW = "refunds.admin.csrf.csrf_failure"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = BEHIND_TLS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_TLS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if BEHIND_TLS else 0
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BEHIND_TLS else None
# Programs carry no cookie, and a redirect would turn their POST into a GET.
SECURE_REDIRECT_EXEMPT = [r"^api/", r"^webhooks/"]

FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700

INSTALLED_APPS = [
    "refunds.project",
    "unfold.apps.BasicAppConfig",
    # No autodiscovery: the URLconf imports the admins, so that a worker does not.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "refunds",
    "reconciliation",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_q",
    "pgtrigger",
]
MIDDLEWARE = [
    "refunds.project.monitoring.probes.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "refunds.api.errors.explain_wrong_host",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "csp.middleware.CSPMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "refunds.project.signin.sessions.guard",
]
ROOT_URLCONF = "refunds.project.urls"
AUTH_USER_MODEL = "refunds.User"

TIME_ZONE = str(DESK_CONFIG.time_zone)
USE_TZ = True

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "refunds.admin.navigation.context",
            ],
            "builtins": ["django.templatetags.static", "refunds.admin.tags"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # Serves from the installed packages, so nobody runs collectstatic.

# Migrations install the triggers.
PGTRIGGER_INSTALL_ON_MIGRATE = False

Q_CLUSTER = {
    "name": "refund-desk",
    "orm": "default",
    "broker_class": "refunds.project.running.broker.Broker",
    "guard_cycle": 2,  # Seconds between looks for a process that has died.
    "workers": 3,
    "queue_limit": 1,  # A busy worker leaves the tasks to another machine.
    "recycle": 0,  # Never, so that a new process always means that one has died.
    "timeout": 30 * 60,
    "retry": 31 * 60,
    "ack_failures": True,
    "save_limit": 0,  # No limit: a page shows the results, and a job deletes them by age.
    "catch_up": False,
    "cache": "none",  # No such cache: the default one would get a write each cycle.
    "log_level": "WARNING",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "refunds.project.logs.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "refunds": {"level": "INFO"},
        "reconciliation": {"level": "INFO"},
    },
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["refunds.api.access.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["refunds.api.access.HasRole"],
    "DEFAULT_THROTTLE_CLASSES": ["refunds.api.access.TokenRate"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "refunds.api.parsing.FirstRenderer",
    "DEFAULT_SCHEMA_CLASS": "refunds.api.docs.DeskSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "refunds.api.errors.reply_to",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Refund Desk",
    "VERSION": __version__,
    "DESCRIPTION": "Request a refund under a reference of your own, and repeat the request until "
    "you hear. The desk gets it approved, sends it once, and tells you each change of state.",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SORT_OPERATIONS": False,
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
SESSION_COOKIE_AGE = int(DESK_CONFIG.signin.session_hours * 3600)
SECOND_FACTOR_REQUIRED = DESK_CONFIG.signin.require_second_factor

_validators = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_validators}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_validators}.UserAttributeSimilarityValidator"},
    {"NAME": f"{_validators}.CommonPasswordValidator"},
    {"NAME": f"{_validators}.NumericPasswordValidator"},
]

# Culling would let a flood of made-up names push a lockout out. A job deletes what has expired.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "desk_cache",
        "OPTIONS": {"MAX_ENTRIES": 10**9},
    }
}

ACCOUNT_ADAPTER = "refunds.project.signin.adapters.AccountAdapter"
ACCOUNT_FORMS = {
    "login": "refunds.project.signin.forms.SignInForm",
    "change_password": "refunds.project.signin.forms.ChangePasswordForm",
}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
# By user and never by address: behind a proxy or in one office, everyone has the same one.
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": "5/15m/key"}

MFA_ADAPTER = "refunds.project.signin.adapters.SecondFactorAdapter"
MFA_FORMS = {
    "authenticate": "refunds.project.signin.forms.CodeForm",
    "reauthenticate": "refunds.project.signin.forms.ConfirmCodeForm",
}
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = "Refund Desk"
MFA_TOTP_TOLERANCE = 1

SOCIALACCOUNT_ADAPTER = "refunds.project.signin.sso.SsoAdapter"
SOCIALACCOUNT_LOGIN_ON_GET = True  # The policy below lets no form lead to another host.

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "font-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
