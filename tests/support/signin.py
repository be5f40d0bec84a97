"""Signing in as a person does. Where that is not under test, `client.force_login` is enough."""

import base64
import time

from allauth.mfa.totp.internal.auth import TOTP as Enrolment
from allauth.mfa.totp.internal.auth import generate_totp_secret
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from refunds.users import signins, users

PASSWORD = "plum orchard at dusk"


def person(name="maria", *roles, email=""):
    user = users.add_user(name=name, roles=roles, email=email, actor=users.COMMAND_LINE)
    signins.set_password(user=user, password=PASSWORD)
    return user


def enrol(user):
    """Gives the user a second factor, and returns its key."""
    key = generate_totp_secret()
    Enrolment.activate(user, key)
    return key


def code_for(key, *, steps_ahead=0):
    app = TOTP(base64.b32decode(key), 6, SHA1(), 30)
    return app.generate(int(time.time()) + 30 * steps_ahead).decode()


def sign_in(client, name="maria", password=PASSWORD, **extra):
    return client.post("/signin/", {"login": name, "password": password}, **extra)
