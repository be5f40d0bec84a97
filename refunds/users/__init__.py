"""People, their roles, tokens and sign-ins."""
