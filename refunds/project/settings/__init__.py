"""Django's settings. Users set nothing here: they have config.toml and the environment."""

from refunds.project.settings.api import *
from refunds.project.settings.dashboard import *
from refunds.project.settings.database import *
from refunds.project.settings.environment import *
from refunds.project.settings.security import *
from refunds.project.settings.signin import *

INSTALLED_APPS = [
    "refunds.project",
    *DASHBOARD_APPS,
    "refunds",
    "reconciliation",
    *SIGNIN_APPS,
    *API_APPS,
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
    "refunds.project.monitoring.middleware.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    *API_MIDDLEWARE,
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *SIGNIN_MIDDLEWARE,
    *DASHBOARD_MIDDLEWARE,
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
                *DASHBOARD_CONTEXT_PROCESSORS,
            ],
            "builtins": DASHBOARD_TEMPLATE_TAGS,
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
    "workers": 3,
    "queue_limit": 1,  # A busy worker leaves the tasks to another machine.
    "recycle": 0,  # Never, so that a new process always means that one has died.
    "timeout": 30 * 60,
    "retry": 31 * 60,
    "ack_failures": True,
    "save_limit": 1000,
    "catch_up": False,
    "cache": "none",  # No such cache: the default one would get two writes a second.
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
