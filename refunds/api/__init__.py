"""The REST API. A view parses, calls one service and presents. `endpoints` is what they share."""
