"""Resolve a pack against the others: its name must be unique, and its descendants must load."""

from collections.abc import Mapping

import msgspec

from evaluation.domains.loading import GENERIC, parse_pack
from evaluation.domains.pack import Domain, decode_domain
from evaluation.domains.source import PackError, PackSource, Path, Problem

MAX_NAME = 100


def resolve_with_descendants(text: str, packs: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """Parse `text` and reparse its descendants. Return their Domains as JSON, this pack first.

    `packs` maps each known pack's name to its source and its Domain. Domains are passed as JSON
    because compiled rules can't leave their process. Raises PackError.
    """
    known = {name: decode_domain(pack[1]) for name, pack in packs.items()}
    domain = parse_pack(text, known)
    descendants = _find_descendants(domain.name, known)
    if conflict := _find_name_conflict(domain, known, descendants):
        raise PackError([Problem(PackSource(text).get_line_number(conflict[0]), conflict[1])])
    known[domain.name] = domain
    for descendant in descendants:
        try:
            known[descendant] = parse_pack(packs[descendant][0], known)
        except PackError as error:
            prefix = f"This breaks the {descendant} pack, which extends it, at that pack's line"
            problems = [
                Problem(1, f"{prefix} {line}: {message}") for line, message in error.problems
            ]
            raise PackError(problems) from error
    return {name: msgspec.json.encode(known[name]).decode() for name in (domain.name, *descendants)}


def _find_descendants(name: str, known: Mapping[str, Domain]) -> list[str]:
    """Return the packs that extend `name`, directly or not, with parents before children."""
    names = [name]
    for parent in names:
        names += [child for child in known if known[child].extends == parent and child not in names]
    return names[1:]


def _find_name_conflict(
    domain: Domain, known: Mapping[str, Domain], descendants: list[str]
) -> tuple[Path, str] | None:
    name = domain.name
    if len(name) > MAX_NAME or not name.isprintable() or name != name.strip():
        return ("name",), f"A name has up to {MAX_NAME} printable characters, and no outer space."
    if domain.extends in descendants:
        return ("extends",), f"`{domain.extends}` extends this pack, so this can't extend it."
    owners = {GENERIC: GENERIC} | {
        alias_or_name.casefold(): other.name
        for other in known.values()
        if other.name != name
        for alias_or_name in (other.name, *other.aliases)
    }
    names: list[tuple[Path, str]] = [(("name",), name)]
    names += [(("aliases", index), alias) for index, alias in enumerate(domain.aliases)]
    for path, alias_or_name in names:
        if owner := owners.get(alias_or_name.casefold()):
            return path, f"`{alias_or_name}` already names the {owner} pack."
    return None
