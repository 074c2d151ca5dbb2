"""Match a name that a user typed against the known ones, or suggest the nearest."""

from collections.abc import Iterable
from difflib import get_close_matches
from heapq import nlargest
from operator import eq

from annotator.raters.tokens import quote_value
from evaluation.errors import InputError

MAX_COMPARED = 500  # difflib is quadratic in a name's length, and a project has many episode ids
MAX_ALIGNED = 20_000
MAX_LISTED = 12


def resolve_value(noun: str, value: str, known_values: Iterable[str]) -> str:
    """Return the one of `known_values` that is `value`, ignoring case if that is unambiguous.

    Stops reading `known_values` at an exact match, so put the cheapest first.
    """
    seen = set()
    for known in known_values:
        if known == value:
            return value
        seen.add(known)
    matches = [known for known in seen if known.casefold() == value.casefold()]
    if len(matches) != 1:
        raise build_unknown_error(noun, value, seen)
    return matches[0]


def build_unknown_error(noun: str, value: str, known_values: Iterable[str]) -> InputError:
    """Return an error that suggests the nearest of `known_values`, or else lists some."""
    names = sorted(set(known_values) - {""})
    message = f"There is no {noun} named {value}."
    if nearest := find_nearest(value, names):
        return InputError(f"{message} Did you mean {quote_value(nearest)}?")
    listed = ", ".join(names[:MAX_LISTED]) + (", …" if len(names) > MAX_LISTED else ".")
    return InputError(f"{message} There are: {listed}" if names else message)


def find_nearest(value: str, names: Iterable[str]) -> str | None:
    typed = value.casefold()

    def count_aligned_characters(name: str) -> int:
        """Align at both ends, so that one insertion or deletion costs little."""
        return sum(sum(map(eq, name[::step], typed[::step], strict=False)) for step in (1, -1))

    by_folded_name = {name.casefold(): name for name in names}
    candidates = list(by_folded_name)
    if len(candidates) > MAX_ALIGNED:
        # One typing error leaves half of a name intact. The rarer half narrows the most.
        head, tail = typed[: len(typed) // 2], typed[len(typed) // 2 :]
        groups = [[name for name in candidates if half in name] for half in (head, tail)]
        candidates = [*group for group in sorted(groups, key=len)][:MAX_ALIGNED]
    candidates = nlargest(MAX_COMPARED, candidates, key=count_aligned_characters)
    containing = sorted((name for name in candidates if typed and typed in name), key=len)
    nearest = get_close_matches(typed, candidates, n=1) or containing
    return by_folded_name[nearest[0]] if nearest else None
