"""What the desk hands to accountants and auditors, a row at a time."""
