"""The dashboard, on Django's admin. A view parses, calls one service, and presents."""
