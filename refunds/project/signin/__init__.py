"""Signing in, on django-allauth: passwords, the second factor and single sign-on."""
