import pytest

from tests.project.installation import Installation


@pytest.fixture
def install(tmp_path):
    desks = []

    def make(name="home", **variables):
        desks.append(Installation(tmp_path / name, **variables))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()
