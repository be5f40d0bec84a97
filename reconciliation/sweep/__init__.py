"""Reads a provider's account-wide lists: in rounds by the worker, or at once by `sync`."""
