"""Reuse a judge's answer for the identical request and repeat. Errors are never reused."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from annotator.episodes.models import Episode
from annotator.scoring.models import EvaluatorVersion, PaidAnswer, Verdict
from evaluation import verdict as core
from evaluation.evaluators.judge.guidance import compute_guidance_digest
from evaluation.evaluators.specs import JudgeSpec
from evaluation.redaction import Redaction
from evaluation.stats.codes import FAIL, PASS, UNSURE


def compute_request_digest(*inputs: Any) -> str:
    return sha256(msgspec.json.encode(inputs, order="sorted")).hexdigest()


class AnswerStore:
    """The answers to the requests of `spec`: those of previews, experiments and its versions.

    An episode never changes, so its id, the spec, the redaction and the pack determine a request.
    """

    def __init__(self, project_id: int, spec: JudgeSpec, redaction: Redaction) -> None:
        self.project_id, self.spec, self.redaction = project_id, spec, redaction
        self._reads_pack = spec.is_state_aware or spec.is_per_write

    def compute_digest(self, row: Episode) -> str:
        pack_id = row.run.pack_id if self._reads_pack else None
        return compute_request_digest(_get_request_fields(self.spec), self.redaction, pack_id)

    def load_answers(
        self, rows: Iterable[Episode], *, running: EvaluatorVersion | None = None
    ) -> dict[tuple[int, int], core.Verdict]:
        """Return answers by episode id and repeat. The verdicts of `running` are not loaded."""
        rows_by_id = {row.pk: row for row in rows}
        paid = PaidAnswer.objects.filter(episode__in=rows_by_id)
        answers = {
            (answer.episode_id or 0, answer.repeat): _decode_verdict(answer.content)
            for answer in paid
            if answer.request_digest == self.compute_digest(rows_by_id[answer.episode_id or 0])
        }
        versions = [version for version in self._list_versions() if version != running]
        verdicts = Verdict.objects.filter(
            version__in=versions, episode__in=rows_by_id, code__in=(PASS, FAIL, UNSURE)
        )
        # Erasing changes a version's guidance, so its earlier verdicts answer another request.
        guidance_digest = compute_guidance_digest(self.spec.guidelines, self.spec.examples)
        for pk, repeat, content in verdicts.values_list("episode", "repeat", "content"):
            verdict = _decode_verdict(content)
            if verdict.details.get("guidance_digest") == guidance_digest:
                answers[pk, repeat] = verdict
        return answers

    def save_answer(self, episode_id: int, repeat: int, digest: str, verdict: core.Verdict) -> None:
        if verdict.outcome is not core.Outcome.ERROR:
            PaidAnswer.objects.create(
                project_id=self.project_id,
                episode_id=episode_id,
                repeat=repeat,
                request_digest=digest,
                has_other_episodes=bool(self.spec.guidelines or self.spec.examples),
                content=msgspec.json.encode(verdict),
            )

    def _list_versions(self) -> list[EvaluatorVersion]:
        """Return the versions with the same requests. A verdict doesn't record its pack, so a judge
        that reads one matches only an equal spec.
        """
        versions = EvaluatorVersion.objects.select_related("evaluator").filter(
            evaluator__project=self.project_id, evaluator__name=self.spec.name
        )
        return [
            version
            for version in versions
            if isinstance(other := version.typed_spec, JudgeSpec)
            and _get_request_fields(other) == _get_request_fields(self.spec)
            and (other == self.spec or not self._reads_pack)
        ]


def _decode_verdict(content: bytes | memoryview) -> core.Verdict:
    return msgspec.json.decode(content, type=core.Verdict)


def _get_request_fields(spec: JudgeSpec) -> JudgeSpec:
    return replace(spec, repeats=1, prices=None)
