"""Convert the scores embedded in episodes to imported verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched

from annotator.projects.models import Project
from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.transfer.evaluator_names import (
    FIRST_VERSION,
    get_or_create_imported_version,
    is_reserved_name,
    sanitize_name,
)
from annotator.transfer.options import ImportOptions
from evaluation.episode import Episode, Score
from evaluation.errors import InputError
from evaluation.tables.cells import parse_decimal
from evaluation.verdict import Outcome, Verdict


class ScoreCollector:
    def __init__(self, project: Project, options: ImportOptions) -> None:
        self.project, self.options = project, options
        self.verdicts: dict[str, dict[str, Verdict]] = defaultdict(dict)  # by evaluator and id
        self.unmapped: set[str] = set()  # evaluators that need a mapping or a threshold
        self.thresholded: set[str] = set()
        self.added_counts: Counter[str] = Counter()

    def collect_scores(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        for episode in episodes:
            by_evaluator = defaultdict(list)
            for score in episode.scores:
                by_evaluator[score.evaluator].append(score)
            for evaluator, scores in by_evaluator.items():
                if verdict := self._build_verdict(scores):
                    self.verdicts[evaluator][episode.id] = verdict
                else:
                    self.unmapped.add(evaluator)
            yield episode

    def store_verdicts(self) -> None:
        """Store the collected verdicts. Existing ones are kept, so a re-import adds nothing."""
        for evaluator, verdicts in self.verdicts.items():
            name = sanitize_name(self.options.map_name(evaluator))
            conflicts = self.project.evaluators.filter(name=name).exclude(kind=IMPORTED)
            if not name or is_reserved_name(name) or conflicts.exists():
                name = sanitize_name(f"recorded-{name}")
            version = get_or_create_imported_version(self.project, name, FIRST_VERSION)
            for keys in batched(verdicts, 5000):
                rows = self.project.episodes.filter(key__in=keys).exclude(verdicts__version=version)
                pairs = rows.values_list("pk", "key")
                if new_verdicts := [NewVerdict(version.pk, pk, verdicts[key]) for pk, key in pairs]:
                    store_verdicts(new_verdicts)
                    self.added_counts[name] += len(new_verdicts)

    def _build_verdict(self, scores: list[Score]) -> Verdict | None:
        """Combine an evaluator's scores, such as one per turn. If they differ, it is unsure."""
        outcomes = [outcome for score in scores if (outcome := self._resolve_outcome(score))]
        if len(outcomes) < len(scores):
            return None
        reason = " ".join(dict.fromkeys(score.reason for score in scores if score.reason))
        if len(set(outcomes)) > 1:
            reason = f"Its scores differ: {', '.join(outcomes)}. {reason}".strip()
            return Verdict(Outcome.UNSURE, reason=reason)
        details = {} if scores[-1].value is None else {"score": scores[-1].value}
        return Verdict(outcomes[0], reason=reason, details=details)

    def _resolve_outcome(self, score: Score) -> Outcome | None:
        """Return the reader's outcome, else the one that the user's mapping or threshold gives.

        There is no default, since a bare 1 may mean failure.
        """
        scale, text = self.options.scale, str(score.value).removesuffix(".0")
        if score.outcome or self.options.rater not in ("", score.evaluator):
            return score.outcome
        if scale.has_word(text):
            return scale.get_outcome(text)
        if scale.threshold is None or parse_decimal(text) is None:
            return None
        self.thresholded.add(score.evaluator)
        if len(self.thresholded) > 1:
            raise InputError(
                f"{' and '.join(sorted(self.thresholded))} both have scores, perhaps on different"
                " scales. Name the evaluator that the threshold is for."
            )
        return scale.get_outcome(text)
