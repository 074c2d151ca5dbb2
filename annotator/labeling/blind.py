"""Blind and redact episodes for annotators. Only what this module copies ever reaches them."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from django.utils.safestring import SafeString
from msgspec.structs import replace

from annotator.episodes.summary import PREVIEW_LENGTH
from annotator.episodes.transcript import render_transcript
from annotator.labeling import sql
from annotator.labeling.models import Item
from evaluation.episode import Call, Episode, Message, Step
from evaluation.packing import PackedEpisode
from evaluation.redaction.config import NO_REDACTION, decode_redaction
from evaluation.redaction.redactor import Redactor


class BlindEpisode:
    """A stored episode, with the redactor of its project."""

    def __init__(self, episode_id: int, *, is_redacted: bool = True) -> None:
        [(content, context, redaction)] = sql.run_query(
            sql.SELECT_PACKED_EPISODE, episode=episode_id
        )
        original = PackedEpisode(bytes(content), bytes(context)).unpack_episode()
        self._episode = replace(original, steps=list(map(_copy_blind_step, original.steps)))
        self.redactor = Redactor(
            self._episode, decode_redaction(redaction) if is_redacted else NO_REDACTION
        )

    def build_episode(self, key: UUID | str, *, shows_scenario: bool) -> Episode:
        """Return the redacted episode, with the assignment's `key` as its id.

        Two annotators therefore can't match their episodes by id.
        """
        episode, redactor = self._copy_blind_fields(str(key), shows_scenario), self.redactor
        return replace(
            episode,
            steps=redactor.redact_steps(episode.steps),
            policy=redactor.redact_value(episode.policy),
            tools=redactor.redact_tools(episode.tools),
            scenario=redactor.redact_value(episode.scenario),
            incomplete=redactor.redact_value(episode.incomplete),
        )

    def render_transcript(
        self,
        item: Item,
        *,
        markable: bool = False,
        notes: Mapping[int, Sequence[str]] | None = None,
    ) -> SafeString:
        return render_transcript(
            self._copy_blind_fields("", item.study.shows_scenario),
            item.episode.run.domain,
            markable=markable,
            notes=notes,
            hidden_started_at=self._episode.started_at,
            redactor=self.redactor,
        )

    def build_preview(self) -> str:
        """Return the start of the first user message, which is redacted before it is truncated."""
        messages = (step for step in self._episode.steps if isinstance(step, Message))
        text = next((message.text for message in messages if message.role == "user"), "")
        return self.redactor.redact_value(text)[:PREVIEW_LENGTH]

    def _copy_blind_fields(self, key: str, shows_scenario: bool) -> Episode:
        episode = self._episode
        return Episode(
            id=key,
            steps=episode.steps,
            policy=episode.policy,
            tools=episode.tools,
            scenario=episode.scenario if shows_scenario else None,
            incomplete=episode.incomplete,
        )


def load_blind_episode(episode_id: int, key: UUID | str, *, shows_scenario: bool) -> Episode:
    return BlindEpisode(episode_id).build_episode(key, shows_scenario=shows_scenario)


def render_blind_transcript(item: Item, *, markable: bool = False) -> SafeString:
    return BlindEpisode(item.episode_id).render_transcript(item, markable=markable)


def _copy_blind_step(step: Step) -> Step:
    if isinstance(step, Message):
        return Message(role=step.role, text=step.text)
    return Call(
        tool=step.tool,
        arguments=step.arguments,
        result=step.result,
        error=step.error,
        by=step.by,
        parallel=step.parallel,
    )
