"""Tells people, by email and webhook, what needs them."""
