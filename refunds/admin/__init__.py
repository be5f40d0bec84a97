"""Pages about one refund. Each parses, calls one operation, and presents."""
