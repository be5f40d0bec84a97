"""Logs are one JSON object a line. Whatever a caller passes as `extra` becomes a field."""

from pythonjsonlogger.json import JsonFormatter


class Formatter(JsonFormatter):
    pass
