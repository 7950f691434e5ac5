"""The docs name only pages and tests that exist."""

import re
from pathlib import Path

import pytest

from streamcluster_wire.apis import APIS
from tests.differential.differences import DIFFERENCES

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


@pytest.mark.parametrize("page", ["guarantees.md", "compatibility.md"])
def test_a_page_names_real_tests(page):
    sources = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`((?:[a-z0-9]+_){3,}[a-z0-9]+)`", (ROOT / "docs" / page).read_text())
    assert named
    assert [name for name in named if f"def test_{name}(" not in sources] == []


def compatibility_table(heading):
    section = (ROOT / "docs/compatibility.md").read_text().split(f"\n## {heading}\n")[1]
    rows = re.findall(r"^\| (.*) \|$", section.split("\n## ")[0], re.MULTILINE)
    return [row.split(" | ") for row in rows[1:]]


def test_the_table_of_requests_is_the_codes():
    documented = [
        (int(key), name, *map(int, (re.findall(r"\d+", versions) * 2)[:2]))
        for key, name, versions, *_ in compatibility_table("Requests")
    ]
    assert documented == sorted((a.key, a.name, a.min_version, a.max_version) for a in APIS)


def test_the_table_of_differences_is_the_differential_tests():
    documented = [name for name, *_ in compatibility_table("Differences")]
    assert documented == list(dict.fromkeys(each.name for each in DIFFERENCES))
