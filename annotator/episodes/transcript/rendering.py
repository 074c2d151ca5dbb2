"""Render an episode as an <episode-transcript> element."""

from collections.abc import Mapping, Sequence

from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from msgspec.structs import replace

from annotator.episodes.transcript.markup import render_policy
from annotator.episodes.transcript.rows import build_rows
from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.redaction.config import NO_REDACTION
from evaluation.redaction.redactor import Redactor


def render_transcript(
    episode: Episode,
    domain: Domain | None,
    *,
    markable: bool = False,
    notes: Mapping[int, Sequence[str]] | None = None,
    hidden_started_at: str | None = None,
    redactor: Redactor | None = None,
) -> SafeString:
    """Render the steps, policy, scenario and `incomplete` of `episode`, and no other field.

    `hidden_started_at` is the start time of an episode whose `started_at` was removed. The pack's
    facts may be relative to it. Without a `redactor`, the original text is shown.
    """
    redactor = redactor or Redactor(episode, NO_REDACTION)
    dated_episode = replace(episode, started_at=episode.started_at or hidden_started_at)
    numbered_rows = list(enumerate(build_rows(dated_episode, domain, redactor), start=1))
    now = domain.get_current_time(episode) if domain else None
    context = {
        "steps": [(row, (notes or {}).get(number, ())) for number, row in numbered_rows],
        "writes": sum(row.card is not None for _, row in numbered_rows),
        "has_pack": domain is not None,
        "now": now and now.isoformat(),
        "now_in_words": now and f"{now.day} {now:%b %Y, %H:%M}",
        "policy": episode.policy and render_policy(redactor.redact_value(episode.policy)),
        "scenario": redactor.redact_value(episode.scenario),
        "incomplete": redactor.redact_value(episode.incomplete),
        "markable": markable,
    }
    return render_to_string("transcript/transcript.html", context)
