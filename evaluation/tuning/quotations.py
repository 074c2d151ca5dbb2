"""Detect whether a guideline or an example quotes an episode."""

import re
from collections.abc import Iterable

MIN_QUOTED_WORDS = 8
MIN_MARKED_WORDS = 3  # for text in quotation marks
MIN_IDENTIFIER_LENGTH = 5

_QUOTATION = re.compile(r'["“«`]([^"“”«»`]+)["”»`]|(?<!\w)[\'‘](.+?)[\'’](?!\w)')


class QuotationMatcher:
    """Finds text that comes from `texts`, and not from `shared_texts`, such as the policy."""

    def __init__(self, texts: Iterable[str], shared_texts: Iterable[str] = ()) -> None:
        self._text, self._shared_text = (
            " \n".join(f" {' '.join(_split_words(text))}" for text in group) + " "
            for group in (texts, shared_texts)
        )

    def is_quoted_in(self, text: str) -> bool:
        """Return whether `text` has an identifier, a marked quotation or a long run of words."""
        words = _split_words(text)
        starts = range(len(words) - MIN_QUOTED_WORDS + 1)
        marked = [_split_words("".join(groups)) for groups in _QUOTATION.findall(text)]
        fragments = [
            *([word] for word in words if _is_identifier(word)),
            *(fragment for fragment in marked if len(fragment) >= MIN_MARKED_WORDS),
            *(words[start : start + MIN_QUOTED_WORDS] for start in starts),
        ]
        patterns = (f" {' '.join(fragment)} " for fragment in fragments)
        return any(
            pattern in self._text and pattern not in self._shared_text for pattern in patterns
        )


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _is_identifier(word: str) -> bool:
    return len(word) >= MIN_IDENTIFIER_LENGTH and any(map(str.isdigit, word))
