"""The docs name only pages and tests that exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_guarantees_name_real_tests():
    sources = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(
        r"`((?:[a-z0-9]+_){3,}[a-z0-9]+)`", (ROOT / "docs/guarantees.md").read_text()
    )
    assert named
    assert [name for name in named if f"def test_{name}(" not in sources] == []
