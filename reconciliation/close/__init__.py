"""Month close: one account's month, tied out against its reports and its journal."""
