import pytest

from refunds.services.batches import rows


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """So that five rows take every path that 100,000 do."""
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", 2)
