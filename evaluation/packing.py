"""The stored form of an episode: compressed JSON, with the shared agent context separate."""

from collections.abc import Sequence
from compression import zstd
from typing import NamedTuple

import msgspec
from msgspec import Raw

from evaluation.episode import Episode, Tool

_AgentContext = tuple[str | None, list[Tool]]
_episode_decoder = msgspec.json.Decoder(Episode)
_context_decoder = msgspec.json.Decoder(_AgentContext)


class PackedEpisode(NamedTuple):
    content: bytes
    agent_context: bytes  # the policy and the tool definitions

    def unpack_episode(self) -> Episode:
        episode = _episode_decoder.decode(zstd.decompress(self.content))
        episode.policy, episode.tools = _context_decoder.decode(self.agent_context)
        return episode


def pack_episode(episode: Episode) -> PackedEpisode:
    return _pack_with_steps(episode, encode_steps(episode))


def encode_steps(episode: Episode) -> Raw:
    """Encode the steps. They are most of an episode's bytes, so an import does this once."""
    return Raw(msgspec.json.encode(episode.steps))


def pack_episodes(episodes: Sequence[Episode], steps: Sequence[Raw]) -> list[PackedEpisode]:
    return [_pack_with_steps(episode, raw) for episode, raw in zip(episodes, steps, strict=True)]


def _pack_with_steps(episode: Episode, steps: Raw) -> PackedEpisode:
    without_context = msgspec.structs.replace(episode, steps=steps, policy=None, tools=[])
    content = zstd.compress(msgspec.json.encode(without_context), level=1)
    return PackedEpisode(content, msgspec.json.encode((episode.policy, episode.tools)))
