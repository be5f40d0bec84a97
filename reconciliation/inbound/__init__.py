"""Providers' webhooks, from their receipt to the evidence that they give."""
