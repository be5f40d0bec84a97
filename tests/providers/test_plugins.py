"""Providers from other packages: the example, really installed, and ones that are broken."""

import os
import re
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from reconciliation.reports.formats import download_hints
from refunds import configuration
from refunds.domain.errors import InvalidInput
from refunds.providers import registry
from refunds.providers.adyen.adapter import AdyenAdapter
from refunds.providers.base import Adapter

ROOT = Path(__file__).parents[2]


def python(*arguments, site=""):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(site)])
    done = subprocess.run(
        [sys.executable, *arguments], cwd=ROOT, env=env, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    python("-m", "pip", "install", *offline, "--target", site, ROOT / "examples" / "provider")
    return site


def test_the_example_provider_passes_the_failure_points_and_its_report_imports(site):
    tests = ["tests/faults", "tests/reports/test_importing.py"]

    output = python(
        "-m", "pytest", "-v", "-p", "no:cacheprovider", "-k", "acmepay", *tests, site=site
    )

    passed = re.findall(r"::test_(\w+)\[.*\] PASSED", output)
    assert {"f01", "f08", "f13", "f21", "f28", "f43"} <= {name[:3] for name in passed}
    assert "a_row_settles_an_unknown_refund_by_its_marker" in passed
    assert "SKIPPED" not in output


def modules_after(code, site):
    return python("-c", f"{code}; import sys; print(*sys.modules)", site=site).split()


def test_the_examples_dialect_shares_no_code_with_its_adapter(site):
    code = "from refunds.simulator.dialects import dialect_class; dialect_class('acmepay')"
    desk = ("acmepay.", "refunds.providers", "refunds.domain", "refunds.spreadsheets")

    assert [name for name in modules_after(code, site) if name.startswith(desk)] == [
        "acmepay.dialect"
    ]


def test_only_a_configured_provider_is_imported_and_it_needs_no_orm(site):
    account = {"provider": "acmepay", "base_url": "http://127.0.0.1:1", "api_key": "key"}
    code = f"from refunds.configuration import parse; parse({ {'accounts': {'a': account}} })"

    modules = modules_after(code, site)

    assert [name for name in modules if name.endswith(".adapter")] == ["acmepay.adapter"]
    assert "django.db" not in modules


class Unfinished(Adapter):
    capabilities = AdyenAdapter.capabilities


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(entry_point):
        (info := tmp_path / "other-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: other\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[refund_desk.providers]\n{entry_point}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(registry, "_ENTRY_POINTS", entry_points(group="refund_desk.providers"))
        registry.adapter_class.cache_clear()

    yield install
    registry.adapter_class.cache_clear()


@pytest.mark.parametrize(
    ("name", "target", "problem"),
    [
        ("odd", "gone:Adapter", "from other cannot be loaded: .*No module named 'gone'"),
        ("odd", "json:Adapter", "from other cannot be loaded: AttributeError"),
        ("odd", "json:loads", "from other is not a subclass of Adapter"),
        (
            "odd",
            f"{__name__}:Unfinished",
            "from other lacks settings_class, request_id_header, _judge",
        ),
        ("adyen", "gone:Adapter", "comes from both other and refund-desk. Uninstall one"),
    ],
)
def test_a_bad_plugin_is_named_and_stops_only_its_own_accounts(install, name, target, problem):
    install(f"{name} = {target}")

    with pytest.raises(InvalidInput, match=f"accounts.a: The provider '{name}' {problem}"):
        configuration.parse({"accounts": {"a": {"provider": name}}})
    assert configuration.parse({"accounts": {"a": {"provider": "stripe", "api_key": "key"}}})
    assert download_hints()["PayPal"] == "Settlement report, or activity download"


def test_a_provider_that_was_uninstalled_is_named():
    with pytest.raises(InvalidInput, match="The provider 'odd' is not installed"):
        registry.adapter_class("odd")
