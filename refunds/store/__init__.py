"""The one place that changes a refund: under its payment's lock, in one commit with its records."""
