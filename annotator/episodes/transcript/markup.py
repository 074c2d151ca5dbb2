"""Render Markdown to HTML that can't run scripts, load resources or hide text."""

import re
from functools import cache, lru_cache

from django.utils.html import format_html
from django.utils.safestring import SafeString
lazy from markdown_it import MarkdownIt

# Most turns are one line of prose, which needs no parser.
_PLAIN_TEXT = re.compile(r"[^\W\d_][^\n\r*`~\\]*")
_EMPHASIS = re.compile(r"(?<!\w)_")
_PAGE_HEADING_LEVELS = 2


@cache
def _get_parser() -> MarkdownIt:
    # Links and images stay as typed, so a reader sees the address that the agent gave.
    disabled_rules = ["link", "image", "autolink", "reference", "entity", "code", "lheading"]
    return MarkdownIt("js-default", {"breaks": True, "maxNesting": 20}).disable(disabled_rules)


def render_markdown(text: str) -> SafeString:
    if _PLAIN_TEXT.fullmatch(text) and not _EMPHASIS.search(text):
        return format_html("<p>{}</p>", text)
    parser = _get_parser()
    tokens = parser.parse(text)
    for token in tokens:
        if token.level >= parser.options.maxNesting - 1:  # the parser drops deeper tokens
            return format_html("<pre>{}</pre>", text)
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + _PAGE_HEADING_LEVELS, 6)}"
        elif token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)  # "option 4" must stay the one numbered 4
    return SafeString(parser.renderer.render(tokens, parser.options, {}))


@lru_cache(maxsize=32)
def render_policy(text: str) -> SafeString:
    return render_markdown(text)
