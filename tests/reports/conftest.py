from datetime import timedelta

import pytest

from reconciliation.reports.importing import import_report


@pytest.fixture
def load(desk, tmp_path):
    """Imports the text; by default, the simulator's report of the whole past month."""

    def load(text=None, *, name="report.csv", **options):
        now = desk.clock.now()
        if text is None:
            text = desk.provider.settlement_report(now - timedelta(days=30), now)
        path = tmp_path / name
        path.write_text(text, encoding="utf-8")
        options.setdefault("actor", desk.cast.operator)
        return import_report(account=desk.account, path=path, **options)

    return load
