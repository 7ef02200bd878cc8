"""Every link in the manual leads somewhere, and every page can be reached from the README."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = sorted((CHECKOUT / "docs").rglob("*.md"))


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page):
    """The file and the anchor of each link or picture that stays in the repository."""
    for token in (child for block in tokens(page) for child in block.children or []):
        url = urlsplit(token.attrGet("href") or token.attrGet("src") or "")
        if not url.scheme and (url.path or url.fragment):
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, and a hyphen for each space."""
    blocks = tokens(page)
    titles = [blocks[i + 1].content for i, x in enumerate(blocks) if x.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_the_readme_s_figures_are_those_of_the_pages_that_it_links_to():
    table = README.read_text().partition("\n## Figures")[2].partition("\n## ")[0]
    rows = re.findall(r"\]\((docs/[^#)]+).*\| (.+) \|$", table, re.M)
    assert rows
    for page, result in rows:
        assert numbers(result) <= numbers((CHECKOUT / page).read_text()), result


def numbers(text):
    return set(re.findall(r"\d+(?:[.,]\d+)*%?", text))


def test_pages_that_the_code_names_exist():
    sources = [
        path
        for folder in ("core", "server", "hooks", "bench", "demo", "vscode-client/src")
        for path in (CHECKOUT / folder).rglob("*")
        if path.suffix in (".py", ".ts", ".txt")
    ]
    texts = [path.read_text() for path in (*sources, CHECKOUT / "vscode-client/README.md")]
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if not (CHECKOUT / name).exists()] == []
