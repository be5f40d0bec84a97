from tests.services.conftest import promises_hold_afterwards

__all__ = ["promises_hold_afterwards"]
