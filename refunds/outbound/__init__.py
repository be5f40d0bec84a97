"""Tells other systems what has happened: the event feed and webhook deliveries."""
