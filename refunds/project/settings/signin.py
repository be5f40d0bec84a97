"""Settings of signing in. Every upper-case name here becomes a setting."""

SIGNIN_APPS: list[str] = []
SIGNIN_MIDDLEWARE: list[str] = []
