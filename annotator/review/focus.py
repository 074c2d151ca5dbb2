"""Find the raters that a filter names. The list and the case page show those first."""

from collections.abc import Iterator
from dataclasses import dataclass

from annotator.raters.registry import load_filter_keys
from annotator.raters.selection import Selection
from annotator.raters.syntax import Term
from annotator.raters.table import ANNOTATOR, HUMAN, RaterTable
from annotator.review.answer_columns import list_answer_columns
from annotator.review.suspects import SUSPECT_KEY

GATE_KEYS = ("gate", "digest", "simulation", "condition")


@dataclass(frozen=True)
class Focus:
    """What a filter names, in the order of its terms."""

    evaluators: list[str]  # `judge` or `judge@2`
    axes: list[str]
    annotators: list[str]  # annotator.NAME.AXIS
    answer_columns: list[str]  # human.AXIS, for a choice or scale axis
    gate_terms: list[Term]
    names_reviews: bool
    names_suspects: bool


def find_focus(selection: Selection) -> Focus:
    table, terms = selection.table, selection.terms
    raters = dict.fromkeys(name for term in terms for name in _iter_raters(term))
    evaluators = [_get_short_name(table, name) for name in raters if table.find_version(name)]
    verdict_axes = table.answers.axes if table.answers else {}
    humans = [
        name
        for name in raters
        if name.startswith((f"{HUMAN}.", f"{ANNOTATOR}."))
        and name.rpartition(".")[2] in verdict_axes
        and not table.find_version(name)
    ]
    return Focus(
        evaluators=list(dict.fromkeys(evaluators)),
        axes=list(dict.fromkeys(name.rpartition(".")[2] for name in humans)),
        annotators=[name for name in humans if name.startswith(f"{ANNOTATOR}.")],
        answer_columns=[name for name in raters if name in list_answer_columns(table)],
        gate_terms=[term for term in terms if term.key in GATE_KEYS],
        names_reviews=any(
            term.key == "wrong"
            or (term.key == "is" and "reviewed" in term.values and not term.negated)
            for term in terms
        ),
        names_suspects=any(term.key == SUSPECT_KEY and not term.negated for term in terms),
    )


def _iter_raters(term: Term) -> Iterator[str]:
    """Yield the parts of `term` that may be a rater's name."""
    for value in term.values:
        match term.key:
            case "agree" | "differ":
                yield from value.split("~", 1)
            case "routed":
                yield value.rpartition("~")[0]
            case "wrong":
                yield value.partition("~")[0]
            case "annotators":
                yield f"{HUMAN}.{value.rpartition('.')[0]}"
            case key if key == SUSPECT_KEY:
                yield f"{HUMAN}.{value}"
            case str(key) if key not in load_filter_keys():
                yield key


def _get_short_name(table: RaterTable, name: str) -> str:
    """Return `name` without its version if that is the current one."""
    version = table.find_version(name)
    return version.evaluator.name if version and version in table.evaluators.values() else name
