"""The manual's blocks, inline code, links and headings, as a Markdown parser sees them."""

import re
from functools import cache, wraps
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md")),
]

_requested_blocks = set()


class Block(NamedTuple):
    page: str
    language: str
    text: str

    def find_entry(self, table):
        """Return this block's entry in `table`, which is keyed by page and block prefix."""
        for (page, prefix), entry in table.items():
            if page == self.page and self.text.startswith(prefix):
                return entry
        return None


def list_blocks(page):
    tokens = (token for token in _parse_tokens(page) if token.type in ("fence", "code_block"))
    return [Block(page, token.info, token.content) for token in tokens]


def find_block(page, prefix):
    [match] = (candidate for candidate in list_blocks(page) if candidate.text.startswith(prefix))
    _requested_blocks.add(match)
    return match


def runs_blocks(page, *prefixes):
    """Declare that a test runs the blocks of `page` that start with `prefixes`.

    The test fails unless it reads each of them with `block`.
    """

    def decorate(test):
        @wraps(test)
        def run_test(**fixtures):
            declared_blocks = {find_block(page, prefix) for prefix in prefixes}
            _requested_blocks.clear()
            test(**fixtures)
            unread_blocks = declared_blocks - _requested_blocks
            assert not unread_blocks, f"{test.__name__} did not read {unread_blocks}."

        run_test.manual_blocks = {(page, prefix) for prefix in prefixes}
        return run_test

    return decorate


def list_code_spans(page):
    return [token.content for token in _list_inline_tokens(page) if token.type == "code_inline"]


def list_links(page):
    return [
        url
        for token in _list_inline_tokens(page)
        if (url := token.attrGet("href") or token.attrGet("src"))
    ]


def list_anchors(page):
    """Return the anchors that GitHub generates from the page's headings."""
    tokens = _parse_tokens(page)
    titles = (
        tokens[index + 1].content for index, t in enumerate(tokens) if t.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@cache
def _parse_tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def _list_inline_tokens(page):
    return [child for token in _parse_tokens(page) for child in token.children or []]
