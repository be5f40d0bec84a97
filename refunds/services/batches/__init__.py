"""Many refunds from one file: previewed, stored all or none, and decided together."""
