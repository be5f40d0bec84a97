"""The embedded PostgreSQL: a private server in the home, run from the machine's programs."""
