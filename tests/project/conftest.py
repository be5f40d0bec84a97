import pytest

from tests.project.installation import Installation


@pytest.fixture
def install(request, tmp_path):
    if "database_url" in request.fixturenames:
        # First, so that it is emptied last. A process that still ran would leave rows behind.
        request.getfixturevalue("database_url")
    desks = []

    def make(name="home", **variables):
        desks.append(Installation(tmp_path / name, **variables))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()
