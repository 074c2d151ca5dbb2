"""Find the pack that matches a set of episodes."""

from collections.abc import Iterable, Sequence

from evaluation.domains.loading import builtin_packs
from evaluation.domains.pack import Domain
from evaluation.episode import Episode

__all__ = ["match_pack"]

MIN_KNOWN_FRACTION = 0.75


def match_pack(episodes: Sequence[Episode], packs: Iterable[Domain] | None = None) -> Domain | None:
    """Return the pack that `episodes` name, else the one that matches their tools.

    Earlier packs win a tie. Returns None if no pack clearly matches.
    """
    candidates = list(builtin_packs().values() if packs is None else packs)
    domain_names = {(episode.domain or "").casefold() for episode in episodes}
    for pack in candidates:
        if domain_names & {name.casefold() for name in (pack.name, *pack.aliases)}:
            return pack
    return _match_by_tools(episodes, candidates)


def _match_by_tools(episodes: Sequence[Episode], packs: list[Domain]) -> Domain | None:
    fractions = [(_compute_known_fraction(episodes, pack), pack) for pack in packs]
    max_fraction = max((fraction for fraction, _ in fractions), default=0)
    if max_fraction < MIN_KNOWN_FRACTION:
        return None
    best = [pack for fraction, pack in fractions if fraction == max_fraction]
    # Packs that differ on what writes can't be told apart by a tool that they share.
    is_unambiguous = all(set(pack.writing_tools) == set(best[0].writing_tools) for pack in best)
    return best[0] if is_unambiguous else None


def _compute_known_fraction(episodes: Sequence[Episode], pack: Domain) -> float:
    tools = {*pack.get_used_tools(episode) for episode in episodes}
    return sum(map(pack.is_known_tool, tools)) / len(tools) if tools else 0
