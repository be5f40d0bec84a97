"""The REST API. A view parses, calls one operation and presents. `endpoints` is what they share."""
