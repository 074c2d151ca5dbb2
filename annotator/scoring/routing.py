"""Route a cascade's episodes, and load the stored judge answers that its versions can reuse."""

from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

import msgspec

from annotator.episodes.models import Episode
from annotator.scoring.members import Members, load_member_verdicts
from annotator.scoring.models import EvaluatorVersion, OutdatedVerdict, Router, Verdict
from evaluation import episode as core_episode
from evaluation import verdict as core
from evaluation.errors import InputError
from evaluation.evaluators.combining import router
from evaluation.evaluators.combining.cascade import (
    ReferralKey,
    Routing,
    combine_first_stage,
    get_judge_answer,
    route_episode,
)
from evaluation.evaluators.specs import CascadeSpec

LoadedEpisodes = list[tuple[Episode, core_episode.Episode]]


class CascadeRouter:
    def __init__(self, version: EvaluatorVersion, spec: CascadeSpec, first_stage: Members) -> None:
        self._spec, self._first_stage = spec, first_stage
        stored = Router.objects.filter(version=version).first()
        self._router = router.Router.from_json(stored.model) if stored else None
        if spec.router and not self._router:
            raise InputError(
                f"{version.pinned_name} has a router that isn't trained yet. Train it on its page,"
                f" or with: dissensus evaluator train {spec.name} --reference human.task"
            )

    def route_episodes(self, loaded: LoadedEpisodes) -> dict[int, Routing]:
        """Return routings by episode id, for episodes that every first-stage member has rated."""
        verdicts = load_member_verdicts(self._first_stage, [row.pk for row, _ in loaded])
        rated = [(row, episode) for row, episode in loaded if row.pk in verdicts]
        confidences = self._predict_confidences(rated, verdicts)
        return {
            row.pk: route_episode(self._spec, episode.id, verdicts[row.pk], confidences.get(row.pk))
            for row, episode in rated
        }

    def _predict_confidences(
        self, rated: LoadedEpisodes, verdicts: dict[int, dict[str, core.Verdict]]
    ) -> dict[int, float]:
        if self._router is None:
            return {}
        rows = [
            router.extract_features(episode, row.run.domain, verdicts[row.pk])
            for row, episode in rated
        ]
        outcomes = [combine_first_stage(verdicts[row.pk]).outcome for row, _ in rated]
        tasks = [row.task_key for row, _ in rated]
        predicted = self._router.predict_confidences(rows, outcomes, tasks)
        return {row.pk: confidence for (row, _), confidence in zip(rated, predicted, strict=True)}


class AnswerKey(NamedTuple):
    episode_id: int
    repeat: int
    referral: ReferralKey


def list_versions_with_same_judge(cascade: EvaluatorVersion) -> list[EvaluatorVersion]:
    versions, judge_name = cascade.evaluator.versions.all(), cascade.typed_spec.judge_name
    return [version for version in versions if version.typed_spec.judge_name == judge_name]


def load_answers(
    versions: list[EvaluatorVersion], episode_ids: Collection[int]
) -> dict[AnswerKey, core.Verdict]:
    """Return the judge's answers in the current and outdated verdicts of `versions`."""
    rows = chain.from_iterable(
        model.objects.filter(version__in=versions, episode__in=episode_ids)
        .order_by("pk")
        .values_list("episode", "repeat", "content")
        for model in (OutdatedVerdict, Verdict)
    )
    return dict(filter(None, (decode_answer(*row) for row in rows)))


def decode_answer(
    episode_id: int, repeat: int, content: bytes | memoryview
) -> tuple[AnswerKey, core.Verdict] | None:
    """Return the judge's answer in a stored cascade verdict, or None if it has none to reuse."""
    match get_judge_answer(msgspec.json.decode(content, type=core.Verdict)):
        case referral, answer:
            return AnswerKey(episode_id, repeat, referral), answer
    return None
