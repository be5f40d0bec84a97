import re
from pathlib import Path

FAILURE_POINTS = {f"{number:02}" for number in (42, 43, 44, *range(1, 42), *range(45, 53))}


def test_every_failure_point_has_a_test():
    sources = "\n".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))

    assert set(re.findall(r"^def test_f(\d\d)_", sources, re.MULTILINE)) == FAILURE_POINTS
