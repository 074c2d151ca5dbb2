"""Split a policy into numbered sentences, so that a rule cites them and never misquotes."""

import re
from collections import Counter
from collections.abc import Sequence

from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.gates.digests import get_policy_text

MAX_POLICY_CHARACTERS = 100_000
MAX_SENTENCES = 1000
MAX_SENTENCES_PER_REQUEST = 40  # keeps a reply within usual output limits and timeouts

_SENTENCE_END = re.compile(
    r"(?<=[^\d\s][.!?])(?<!\b[a-zA-Z]\.[a-zA-Z]\.)\s+(?=[^a-z\d\s])|(?<=\d\d\.)\s+(?=[A-Z])|(?<=。)"
)
_HEADING = re.compile(r"#+ .*|</?\w+>|\W*")


def find_typical_episode(episodes: Sequence[Episode]) -> Episode | None:
    """Return an episode that has the most common policy, or None if none has a policy."""
    by_policy = {get_policy_text(episode): episode for episode in reversed(episodes)}
    counts = Counter(filter(str.strip, map(get_policy_text, episodes)))
    return by_policy[counts.most_common(1)[0][0]] if counts else None


def split_sentences(policy: str) -> list[str]:
    """Return the sentences, headings and list items of `policy`. Raises InputError past a limit."""
    if len(policy) > MAX_POLICY_CHARACTERS:
        raise InputError(f"The policy is longer than {MAX_POLICY_CHARACTERS:,} characters.")
    sentences = [
        sentence
        for line in _unwrap_lines(policy)
        for part in _SENTENCE_END.split(line)
        if (sentence := "".join(filter(str.isprintable, " ".join(part.split()))))
    ]
    if len(sentences) > MAX_SENTENCES:
        raise InputError(
            f"The policy has {len(sentences):,} sentences, and the limit is {MAX_SENTENCES:,}."
        )
    if all(map(is_heading, sentences)):
        raise InputError("The policy has no sentence.")
    return sentences


def is_heading(sentence: str) -> bool:
    return bool(_HEADING.fullmatch(sentence))


def group_sentences(sentences: Sequence[str]) -> list[tuple[int, int]]:
    """Return the first and last number of each request's sentences, cut at a heading if it can."""
    ranges, start = [], 0
    while start < len(sentences):
        end = min(start + MAX_SENTENCES_PER_REQUEST, len(sentences))
        if end < len(sentences):
            indexes = range(end, start + MAX_SENTENCES_PER_REQUEST // 3, -1)
            end = next((index for index in indexes if is_heading(sentences[index])), end)
        if not all(map(is_heading, sentences[start:end])):
            ranges.append((start + 1, end))
        start = end
    return ranges


def _unwrap_lines(policy: str) -> list[str]:
    """Return the lines of `policy`, joining those that are wrapped in mid-sentence."""
    lines = [""]
    for line in map(str.strip, policy.splitlines()):
        if line[:1].islower() and lines[-1][-1:] not in ".:!?" and not is_heading(lines[-1]):
            lines[-1] += f" {line}"
        else:
            lines.append(line)
    return lines
