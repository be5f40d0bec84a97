import pytest

from tests.project.desk import Desk


@pytest.fixture
def new_desk(tmp_path):
    desks = []

    def make(name="home", **variables):
        desks.append(Desk(tmp_path / name, **variables))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()
