"""Refusals that every entry point shows as they are: a stable code and a sentence."""


class DeskError(Exception):
    def __init__(self, code: str, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.field = field


class InvalidInput(DeskError):
    """The input is wrong, whoever sends it and whenever."""


class NotAllowed(DeskError):
    """Not this person."""


class NotFound(DeskError):
    """No such record."""


class Conflict(DeskError):
    """Not in this state."""
