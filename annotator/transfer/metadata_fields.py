"""Take an imported episode's task id and recorded scores from its metadata."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from annotator.episodes.metadata import encode_key, flatten_metadata, format_scalar, normalize_text
from annotator.episodes.models import EpisodeMetadata
from annotator.projects.models import Project
from annotator.raters.matching import build_unknown_error
from annotator.raters.metadata import META_PREFIX
from annotator.transfer.options import ImportOptions
from evaluation.episode import Episode, Score
from evaluation.errors import InputError
from evaluation.readers.scores import parse_score
from evaluation.tables.cells import parse_decimal

MAX_SUGGESTED_KEYS = 10_000


class UnknownMetadataKeyError(InputError):
    """No episode of the file or of the project has a key that an option names."""


class MetadataFieldReader:
    """Applies `options.task_key` and `options.score_keys` to the episodes of one file."""

    def __init__(self, project: Project, options: ImportOptions) -> None:
        self.project, self.options = project, options
        self.keys = list(dict.fromkeys(filter(None, [options.task_key, *options.score_keys])))
        self.missing_counts: Counter[str] = Counter()  # of episodes, by the key that they lack

    def apply_keys(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        """Yield `episodes`, modified. Raises UnknownMetadataKeyError after the last one."""
        if not self.keys:
            yield from episodes
            return
        episode_count, seen_keys = 0, set[str]()
        for episode in episodes:
            episode_count += 1
            fields = flatten_metadata(episode.metadata)
            seen_keys.update(islice(fields, MAX_SUGGESTED_KEYS - len(seen_keys)))
            for key in self.keys:
                if values := fields.get(key) or fields.get(key.removeprefix(META_PREFIX)):
                    self._apply_values(episode, key, values)
                else:
                    self.missing_counts[key] += 1
            yield episode
        for key, missing_count in self.missing_counts.items():
            # A batch of a stream may lack a key that earlier ones had.
            name = key.removeprefix(META_PREFIX)
            if missing_count == episode_count and not self._is_stored_key(name):
                error = build_unknown_error("metadata key", key, seen_keys)
                raise UnknownMetadataKeyError(str(error))

    def _is_stored_key(self, key: str) -> bool:
        rows = EpisodeMetadata.objects.filter(episode__project=self.project)
        return rows.filter(fields__has_key=encode_key(normalize_text(key))).exists()

    def _apply_values(self, episode: Episode, key: str, values: list[Any]) -> None:
        if key == self.options.task_key:
            task_ids = set(map(format_scalar, values))
            if len(task_ids) > 1:
                raise InputError(
                    f"The metadata key {key} can't be the task id: the episode {episode.id[:100]}"
                    f" has {len(task_ids):,} values for it."
                )
            episode.task_id = task_ids.pop()
        if key in self.options.score_keys:
            scores = [self._build_score(key.removeprefix(META_PREFIX), value) for value in values]
            episode.scores = [*episode.scores, *(s for s in scores if s not in episode.scores)]

    def _build_score(self, evaluator: str, value: Any) -> Score:
        """Return a score that has an outcome only for a known word that the user doesn't map."""
        text = format_scalar(value)
        is_number = parse_decimal(text) is not None
        return parse_score(
            evaluator,
            value if is_number else text,
            graded=is_number or self.options.scale.has_word(text),
        )
