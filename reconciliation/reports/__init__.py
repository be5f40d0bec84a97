"""Settlement reports: reading them, matching their rows, and what they cover."""
