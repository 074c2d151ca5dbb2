"""The one filter, behind the list, the dashboards, the API, the commands and the exports."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.labeling.models import Study
from annotator.projects.models import Project
from annotator.raters import visibility
from annotator.raters.answer_terms import find_coded_axis, select_answers
from annotator.raters.facts import Integers
from annotator.raters.known_values import list_verdicts, resolve_study
from annotator.raters.matching import build_unknown_error, resolve_value
from annotator.raters.metadata import (
    META,
    META_PREFIX,
    is_metadata_key,
    list_metadata_keys,
    select_metadata,
)
from annotator.raters.registry import Selector, load_filter_keys
from annotator.raters.states import match_conflicts
from annotator.raters.syntax import Expression, FilterError, Term, list_terms, parse_expression
from annotator.raters.table import ANNOTATOR, HUMAN, RaterTable
from annotator.scoring.models import MAX_FINDING_LENGTH
from annotator.search.query import match_phrase
from evaluation.errors import InputError
from evaluation.stats.codes import CODES, MISSING, Mask
from evaluation.verdict import Outcome, parse_outcome

# A key, then something typed in place of the colon, then a value: native=fail, steps>20.
_MISTYPED_TERM = re.compile(r"([\w.@-]+)(!=|==?|[;\uff1a]|(?=[<>]))(.+)")
# A search ignores symbols, so it would silently drop the operator of `turns>3`.
_COMPARISON = re.compile(r"([\w.@-]+)[<>]=?-?[\d.]+")
_DETACHED_VALUE = re.compile(r":\w.*")  # of `native :fail`


class _Matches(NamedTuple):
    """An expression's matches, and those that match through a term that requests hidden ones."""

    mask: Mask
    requests_superseded: Mask
    requests_simulated: Mask


@dataclass(frozen=True)
class Selection:
    table: RaterTable
    mask: Mask
    where: str
    expression: Expression

    @property
    def ids(self) -> Integers:
        return self.table.ids[self.mask]

    @property
    def terms(self) -> list[Term]:
        """Every term that the filter reads. Under an OR, a selected episode may not match it."""
        return list_terms(self.expression)

    def __len__(self) -> int:
        return int(self.mask.sum())


def select_episodes(
    project: Project,
    where: str = "",
    study: str | None = None,
    *,
    with_superseded: bool = False,
    with_simulated: bool | None = None,
    match_phrase: Selector | None = None,
) -> Selection:
    """Return the episodes of `project` that match `where`.

    Args:
        study: The study that `human` terms read, unless `where` names one. It selects nothing.
        with_superseded: Include superseded episodes even if `where` doesn't request them.
        with_simulated: Likewise for simulations' episodes. The default is `with_superseded`.
        match_phrase: Replaces the text search. Adjacent unquoted words reach it as one phrase.
    """
    expression = parse_expression(where, merge_words=match_phrase is not None)
    try:
        table = RaterTable(project, _resolve_label_study(project, list_terms(expression), study))
        matches = _evaluate_expression(table, expression, match_phrase or _search_text)
    except InputError as error:
        raise FilterError(str(error)) from error
    mask = matches.mask
    if project.episode_cutoff is not None:
        mask = mask & (table.ids <= project.episode_cutoff)
    if not with_superseded:
        mask = mask & (matches.requests_superseded | ~visibility.get_superseded(table))
    if not (with_superseded if with_simulated is None else with_simulated):
        mask = mask & (matches.requests_simulated | ~visibility.get_hidden_simulated(table))
    return Selection(table, mask, where.strip(), expression)


def _evaluate_expression(
    table: RaterTable, expression: Expression, match_text: Selector
) -> _Matches:
    if isinstance(expression, Term):
        return _evaluate_term(table, expression, match_text)
    mask = np.full(len(table), not expression.is_or)
    superseded, simulated = np.zeros((2, len(table)), bool)
    for operand in expression.operands:
        if expression.is_or and isinstance(operand, Term) and operand.key == "labels":
            raise InputError("labels: selects no episodes, so it can't be an alternative of OR.")
        matches = _evaluate_expression(table, operand, match_text)
        mask = mask | matches.mask if expression.is_or else mask & matches.mask
        superseded |= matches.requests_superseded
        simulated |= matches.requests_simulated
    return _Matches(mask, superseded & mask, simulated & mask)


def _evaluate_term(table: RaterTable, leaf: Term, match_text: Selector) -> _Matches:
    key = leaf.key
    if key == "labels" and leaf.negated:
        raise InputError("labels: selects no episodes, so it can't be negated.")
    if leaf.is_unquoted_text:
        _reject_mistyped_term(table, ",".join(leaf.values))
    mask, superseded, simulated = np.zeros((3, len(table)), bool)
    for value in leaf.values:
        matches = match_text(table, value) if key is None else _match_value(table, key, value)
        mask |= matches
        if not leaf.negated and visibility.requests_superseded(key, value):
            superseded |= matches
        if not leaf.negated and visibility.requests_simulated(table, key, value, matches):
            simulated |= matches
    return _Matches(mask != leaf.negated, superseded, simulated)


def _reject_mistyped_term(table: RaterTable, text: str) -> None:
    if match := _MISTYPED_TERM.fullmatch(text):
        name, separator, value = match.groups()
        keys = get_close_matches(name.lower(), [*load_filter_keys(), *table.rater_names], 1, 0.85)
        if table.find_version(name) or name.startswith((f"{HUMAN}.", f"{ANNOTATOR}.", META_PREFIX)):
            keys = [name]
        if keys:
            raise InputError(
                f"{text} is not a term. Did you mean {'-' * (separator == '!=')}{keys[0]}:{value}?"
                " To search for the text, put it in quotation marks."
            )
    if comparison := _COMPARISON.fullmatch(text):
        raise InputError(
            f"{text} is not a term, since there is no key {comparison[1]}. A comparison looks like"
            " steps:>3. To search for the text, put it in quotation marks."
        )
    if _DETACHED_VALUE.fullmatch(text):
        raise InputError(f"{text} needs a key right before the colon, with no space.")


def _search_text(table: RaterTable, text: str) -> Mask:
    return get_or_compute(
        ("search", table.project.pk, text),
        lambda: match_phrase(table.project, table.ids, text),
        depends_on=[table],
    )


def _resolve_label_study(
    project: Project, terms: list[Term], default_name: str | None
) -> Study | None:
    samples = [term for term in terms if term.key == "study"]
    sources = [name for term in terms if term.key == "labels" for name in term.values]
    names = [*sources, *(name for term in samples for name in term.values)]
    studies = {name: resolve_study(project, name) for name in names}
    requested = set(sources) or {
        name for term in samples if not term.negated for name in term.values
    }
    if len(requested) > 1:
        raise InputError(
            "A filter uses one study's labels, so that none are pooled by accident."
            " Say which with labels:NAME."
        )
    if requested:
        return studies[requested.pop()]
    return resolve_study(project, default_name) if default_name else None


def _match_value(table: RaterTable, key: str, value: str) -> Mask:
    if key in load_filter_keys():
        return load_filter_keys()[key].select(table, value)
    if is_metadata_key(table, key):
        return select_metadata(table, key.removeprefix(META_PREFIX), value)
    version = table.find_version(key)
    if not (version or key.startswith((f"{HUMAN}.", f"{ANNOTATOR}."))):
        raise _build_unknown_key_error(table, key)
    if not version and (axis := find_coded_axis(table, key)):
        return select_answers(table, axis, key, value)
    column = table.get_column(key)
    verdict = parse_outcome(value) or value
    verdict = resolve_value(
        f"verdict or finding of {key}", verdict[:MAX_FINDING_LENGTH], list_verdicts(table, key)
    )
    if verdict in Outcome:
        return np.equal(column, CODES[Outcome(verdict)])
    if version and verdict != "none":
        return table.match_finding(version, verdict)
    is_missing: Mask = np.equal(column, MISSING)
    if version or not key.startswith(f"{HUMAN}."):
        return is_missing
    conflicts = match_conflicts(table, key.removeprefix(f"{HUMAN}."))
    return conflicts if verdict == "conflict" else is_missing & ~conflicts


def _build_unknown_key_error(table: RaterTable, key: str) -> InputError:
    prefix, _, rest = key.partition(".")
    is_mistyped_prefix = prefix.lower() in (META, "metadata")
    if is_mistyped_prefix or key in list_metadata_keys(table):
        nearest = META_PREFIX + ((rest or "KEY") if is_mistyped_prefix else key)
        return InputError(f"There is no evaluator or filter named {key}. Did you mean {nearest}?")
    pinned_names = (version.pinned_name for version in table.versions if "@" in key)
    names = [*table.rater_names, *load_filter_keys(), *pinned_names]
    return build_unknown_error("evaluator or filter", key, names)
