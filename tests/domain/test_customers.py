import pytest

from refunds.domain.customers import clearly_differ


@pytest.mark.parametrize(
    ("one", "other", "differ"),
    [
        ("Ann Lee", "Bo Stone", True),
        ("John Smith", "John Doe", True),
        ("Acme Ltd", "Zenith Ltd", True),
        ("ann@example.com", "bo@example.com", True),
        ("cus_A1", "cus_B2", True),
        ("QYR5Z8XDVJNXQ", "7E7MGXCWTTKK2", True),
        ("Ann Lee <ann@example.com>", "Bo Stone", True),
        ("王伟", "李娜", True),
        ("Zellweger, Annika", "Dr. annika ZELLWEGER", False),
        ("José Müller", "Jose Mueller", False),
        ("Bob Lee", "Robert Lee", False),
        ("Ann L.", "Ann Marie Lee", False),
        ("Sean O'Brien", "Sean OBrien", False),
        ("Ann Lee", "ann@example.com", False),
        ("Ann Lee", "cus_A1", False),
        ("Ann Lee", "QYR5Z8XDVJNXQ", False),
        ("Ann Lee (cus_A1)", "cus_A1", False),
        ("Ivan Petrov", "Иван Петров", False),
        ("Customer 1042", "Ann Lee", False),
        ("Ann Lee", "", False),
    ],
)
def test_only_a_clear_difference_counts(one, other, differ):
    assert clearly_differ(one, other) == clearly_differ(other, one) == differ
