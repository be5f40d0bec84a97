from axe_playwright_python.sync_playwright import Axe

AXE = Axe()


def check_accessibility(page):
    """Also that nothing is wider than the screen."""
    violations = AXE.run(page).response["violations"]
    serious = {
        violation["id"]: [(node["html"], node["failureSummary"]) for node in violation["nodes"][:3]]
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    }
    assert not serious, f"{page.url}: {serious}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
