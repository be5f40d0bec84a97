"""Checks the desk's promises against the database."""
