"""Pages about outside evidence and the books."""
