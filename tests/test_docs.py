import pkgutil
import re
from pathlib import Path

from refunds import __version__

ROOT = Path(__file__).parent.parent


def test_every_function_that_the_architecture_names_exists():
    text = (ROOT / "docs/architecture.md").read_text()
    names = re.findall(r"`((?:api|domain|providers|services|store|worker)(?:\.\w+){2,})`", text)

    assert len(names) > 30
    assert all(callable(pkgutil.resolve_name(f"refunds.{name}")) for name in names)


def test_every_link_between_pages_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")

    assert broken == []


def test_the_changelog_begins_with_this_version():
    versions = re.findall(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)

    assert versions[0] == __version__


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings}
