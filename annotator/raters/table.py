"""The table of episodes by raters.

Filters and statistics read the same columns, so a count always matches the list behind it.
"""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from django.db.models import F, Max, QuerySet
from django.db.models.expressions import Combinable

from annotator.core.cache import get_or_compute
from annotator.core.database import filter_after, read_columns
from annotator.episodes.models import Episode
from annotator.labeling.answers import StudyAnswers, find_default_study, load_study_answers
from annotator.labeling.axes import Axis
from annotator.labeling.models import Study
from annotator.labeling.rounds import find_backlog
from annotator.labeling.rubrics import REQUIRED_KEYS
from annotator.projects.models import Project
from annotator.raters.facts import EpisodeFacts, Integers, extend_facts, load_facts
from annotator.raters.matching import build_unknown_error
from annotator.scoring.models import (
    MAX_FINDING_LENGTH,
    EvaluatorVersion,
    Verdict,
    select_current_versions,
)
from annotator.scoring.versions import list_versions
from evaluation.errors import InputError
from evaluation.stats.codes import CODES, FAIL, MISSING, PASS, UNSURE, Column, Mask
from evaluation.stats.repeats import consistency, majority

HUMAN = "human"
ANNOTATOR = "annotator"
CODE_COUNT = len(CODES) + 1


class RaterTable:
    """A project's episodes and their verdicts, as arrays in the order of `ids`.

    A rater is named `judge`, `judge@3`, `human.AXIS` or `annotator.NAME.AXIS`. As a cache
    dependency, the table stands for the project's episodes.
    """

    def __init__(self, project: Project, study: Study | None = None) -> None:
        self.project = project
        self._study = study
        versions = Project.objects.values_list("cache_version", "generation")
        self.cache_version, self.generation = versions.get(pk=project.pk)
        self.facts: EpisodeFacts = get_or_compute(
            ("facts", project.pk),
            lambda: load_facts(project),
            depends_on=[self],
            extend=lambda facts: extend_facts(project, facts),
        )
        self.ids = self.facts.ids

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def study(self) -> Study | None:
        return self._study or find_default_study(self.project)

    @cached_property
    def evaluators(self) -> dict[str, EvaluatorVersion]:
        """The current version of each evaluator, by name."""
        return select_current_versions(self.versions)

    @cached_property
    def versions(self) -> list[EvaluatorVersion]:
        return list_versions(self.project)

    @cached_property
    def backlog(self) -> Mask:
        """The study's sampled episodes that lack labels and can still get them."""
        assert self.study
        assert self.answers
        return find_backlog(self.study, self.answers)

    @cached_property
    def answers(self) -> StudyAnswers | None:
        if (study := self.study) is None:
            return None
        return get_or_compute(
            ("study", study.pk),
            lambda: load_study_answers(study),
            depends_on=[self, study],
            extend=lambda answers: answers,  # a new episode has no label
        )

    @property
    def rater_names(self) -> list[str]:
        """The evaluators, then the human verdict on each axis."""
        axes = self.study.rubric.axis_keys if self.study else []
        return [*self.evaluators, *(f"{HUMAN}.{axis}" for axis in axes)]

    def find_version(self, name: str) -> EvaluatorVersion | None:
        pinned = (version for version in self.versions if version.pinned_name == name)
        return self.evaluators.get(name) or next(pinned, None)

    def get_column(self, rater: str) -> Column:
        if version := self.find_version(rater):
            return self._get_verdicts(version)[0]
        prefix, _, axis = rater.rpartition(".")
        if prefix != HUMAN and not prefix.startswith(f"{ANNOTATOR}."):
            pinned_names = (version.pinned_name for version in self.versions if "@" in rater)
            raise build_unknown_error("evaluator", rater, [*self.rater_names, *pinned_names])
        answers = self.get_axis_answers(axis)
        if prefix == HUMAN:
            if answers is None:
                return np.zeros(len(self), np.int8)
            return self.scatter_codes(answers.episodes, answers.axes[axis].human)
        name = prefix.removeprefix(f"{ANNOTATOR}.")
        if answers is None or name not in answers.annotators:
            annotators = answers.annotators if answers else []
            raise build_unknown_error("annotator in this study", name, annotators)
        labels = answers.axes[axis].labels[answers.annotators.index(name)]
        return self.scatter_codes(answers.episodes, labels)

    def get_axis_answers(self, axis: str) -> StudyAnswers | None:
        """Return the study's answers, if any. Raises InputError if `axis` is unknown."""
        axes = list(self.answers.axes) if self.answers else REQUIRED_KEYS
        if self.answers is None and axis not in axes:
            rubric = self.project.rubrics.order_by("version").last()
            axes = rubric.axis_keys if rubric else axes
        if axis not in axes:
            if coded := self.find_coded_axis(axis):
                raise InputError(
                    f"{axis} is a {coded.type} axis. This needs a verdict axis: {', '.join(axes)}."
                )
            axes = [*axes, *(self.answers.coded_axes if self.answers else [])]
            raise InputError(f"There is no axis {axis}. There are: {', '.join(axes)}.")
        return self.answers

    def find_coded_axis(self, key: str) -> Axis | None:
        """Return the choice, scale or text axis `key` of the study, or of the newest rubric."""
        if key in REQUIRED_KEYS:
            return None
        rubric = (
            self.study.rubric if self.study else self.project.rubrics.order_by("version").last()
        )
        axes = rubric.typed_axes if rubric else []
        return next((axis for axis in axes if axis.key == key and axis.type != "verdict"), None)

    def compute_consistency(self, version: EvaluatorVersion, mask: Mask) -> float | None:
        repeats = self._get_verdicts(version)[1]
        return None if repeats is None else consistency(repeats[mask])

    def count_repeated(self, version: EvaluatorVersion, mask: Mask) -> int:
        """Count the episodes in `mask` with two or more answers, as consistency requires."""
        repeats = self._get_verdicts(version)[1]
        answers = [PASS, FAIL, UNSURE]
        return 0 if repeats is None else int((repeats[mask][:, answers].sum(axis=1) > 1).sum())

    def build_mask(self, ids: Iterable[int] | Integers) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[
            self.locate_ids(ids if isinstance(ids, np.ndarray) else np.fromiter(ids, np.int64))[0]
        ] = 1
        return mask

    def get_appendable[T](
        self, key: str, load: Callable[[QuerySet[Episode]], T], merge: Callable[[T, T], T]
    ) -> T:
        """Return `load(episodes)`, cached. Appended episodes are loaded alone, and merged in."""
        last_id = int(self.ids[-1]) if len(self) else 0

        def load_after(after: int) -> T:
            return load(filter_after(self.project.episodes.all(), after).filter(pk__lte=last_id))

        return get_or_compute(
            (key, self.project.pk),
            lambda: (last_id, load_after(0)),
            depends_on=[self],
            extend=lambda cached: (
                max(last_id, cached[0]),
                merge(cached[1], load_after(cached[0])),
            ),
        )[1]

    def match_finding(self, version: EvaluatorVersion, finding: str) -> Mask:
        verdicts = version.verdicts.filter(finding=finding[:MAX_FINDING_LENGTH])
        return self.build_mask(_read_verdict_values(version, finding, verdicts, F("episode")))

    def scatter_codes(self, ids: Integers, codes: Column) -> Column:
        """Return a full column with `codes` at the rows of `ids`, and MISSING elsewhere."""
        column = np.full(len(self), MISSING, np.int8)
        rows, present = self.locate_ids(ids)
        column[rows] = codes[present]
        return column

    def locate_ids(self, ids: Integers) -> tuple[Integers, Mask]:
        """Return the row indices of the `ids` that are in the table, and a mask of those `ids`."""
        rows = np.searchsorted(self.ids, ids)
        present = rows < len(self)
        present[present] = self.ids[rows[present]] == ids[present]
        return rows[present], present

    def _get_verdicts(self, version: EvaluatorVersion) -> tuple[Column, Integers | None]:
        return get_or_compute(
            ("verdicts", version.pk),
            lambda: self._load_verdicts(version),
            depends_on=[self, version],
        )

    def _load_verdicts(self, version: EvaluatorVersion) -> tuple[Column, Integers | None]:
        """Return each episode's majority outcome, and the outcome counts if any has repeats."""
        # One number a verdict loads about twice as fast as a pair.
        pair = F("episode") * CODE_COUNT + F("code")
        pairs = _read_verdict_values(version, None, version.verdicts.all(), pair)
        episodes, codes = np.divmod(pairs, CODE_COUNT)
        if (np.diff(episodes) > 0).all():  # no repeats, since the values are sorted
            return self.scatter_codes(episodes, codes.astype(np.int8)), None
        rows, present = self.locate_ids(episodes)
        cells = np.bincount(rows * CODE_COUNT + codes[present], minlength=len(self) * CODE_COUNT)
        counts = cells.reshape(len(self), CODE_COUNT)
        return majority(counts), counts if counts.sum(axis=1).max(initial=0) > 1 else None


def _read_verdict_values(
    version: EvaluatorVersion, key: str | None, verdicts: QuerySet[Verdict], value: Combinable
) -> Integers:
    """Return `value` for each of `verdicts`, reading only those that the cache lacks."""

    def extend_values(cached: tuple[int, Integers]) -> tuple[int, Integers]:
        new_rows = filter_after(verdicts, cached[0])
        if (last_id := new_rows.aggregate(last=Max("pk"))["last"]) is None:
            return cached
        [values] = read_columns(new_rows.filter(pk__lte=last_id), value)
        merged = np.concatenate([cached[1], np.array(values, np.int64)])
        return last_id, np.sort(merged, kind="stable")  # sorted ids are faster to locate

    return get_or_compute(
        ("verdict values", version.pk, key),
        lambda: extend_values((0, np.zeros(0, np.int64))),
        depends_on=[version],
        extend=extend_values,
    )[1]
