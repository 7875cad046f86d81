"""The links of the manual resolve, and the README lists every page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *DOCS]


def read_without_code_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def list_relative_links(page):
    text = re.sub(r"`[^`]*`", "", read_without_code_blocks(page))
    targets = re.findall(r"\]\(([^)\s]+)\)", text)
    return [target for target in targets if "://" not in target]


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.+)$", read_without_code_blocks(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_valid_link(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not target.exists():
        return False
    return not anchor or anchor in list_anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves_to_a_file_and_a_heading(page):
    assert [link for link in list_relative_links(page) if not is_valid_link(link, page)] == []


def test_a_missing_file_or_heading_is_detected():
    assert is_valid_link("docs/files.md#undo", README)
    assert not is_valid_link("docs/files.md#no-such-heading", README)
    assert not is_valid_link("docs/no-such-page.md", README)


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in DOCS} <= set(list_relative_links(README))
