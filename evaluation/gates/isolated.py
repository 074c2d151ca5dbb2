"""Run the rule checker in a subprocess with a timeout, since a pack is untrusted code."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from evaluation.domains.pack import decode_domain
from evaluation.episode import Call, Episode
from evaluation.errors import InputError
from evaluation.gates.decision import Decision, build_failed_decision, run_checker
from evaluation.gates.replay import ReplayedWrite, replay, replay_and_audit
from evaluation.gates.rules import by_rules
from evaluation.isolation import PROCESS_ERRORS, map_isolated, run_in_warm_pool
from evaluation.packing import PackedEpisode

_NOT_RUN = build_failed_decision("The pack's rules stall or crash on this episode.")


class ReplayInput(NamedTuple):
    episode: PackedEpisode
    domain: str  # as JSON
    times_out: bool = False  # known from an earlier run, so the rules are skipped


def decide_isolated(so_far: Episode, call: Call, domain: str) -> Decision:
    try:
        return run_in_warm_pool(_check_call, so_far, call, domain)
    except InputError as error:
        return build_failed_decision(str(error))


def replay_isolated(episodes: Sequence[ReplayInput]) -> Iterator[list[ReplayedWrite]]:
    """Replay `episodes` with the digest audit. A timeout fails only that episode's checks."""
    return map_isolated(_replay_episode, episodes, _retry_replay)


def replay_in_warm_pool(episodes: Sequence[ReplayInput]) -> list[list[ReplayedWrite]]:
    """Replay a few episodes in the warm pool. Raises InputError on a timeout or a crash."""
    return run_in_warm_pool(_replay_all, episodes)


def _replay_all(episodes: Sequence[ReplayInput]) -> list[list[ReplayedWrite]]:
    return [_replay_episode(episode) for episode in episodes]


def _check_call(so_far: Episode, call: Call, domain: str) -> Decision:
    return run_checker(by_rules, so_far, call, decode_domain(domain))


def _replay_episode(item: ReplayInput) -> list[ReplayedWrite]:
    episode, domain = item.episode.unpack_episode(), decode_domain(item.domain)
    if item.times_out:
        return replay(episode, domain, lambda *_: _NOT_RUN)
    return replay_and_audit(episode, domain)


def _retry_replay(
    item: ReplayInput, run_single: Callable[[ReplayInput], list[ReplayedWrite]]
) -> list[ReplayedWrite]:
    with suppress(*PROCESS_ERRORS):
        return run_single(item)
    return _replay_episode(item._replace(times_out=True))
