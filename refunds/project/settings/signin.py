"""Settings of signing in. Every upper-case name here becomes a setting."""

from refunds.project.settings.environment import DESK_CONFIG

SIGNIN_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
SIGNIN_MIDDLEWARE = [
    "csp.middleware.CSPMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "refunds.project.signin.sessions.guard",
]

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
