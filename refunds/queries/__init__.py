"""Reads. Nothing here locks or writes."""
