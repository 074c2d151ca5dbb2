"""Select episodes by failure mode."""

from itertools import chain

from annotator.modes.catalog import FailureMode, ModeCatalog
from annotator.raters.known_values import list_tools
from annotator.raters.matching import resolve_value
from annotator.raters.registry import FilterKey, FilterState
from annotator.raters.table import RaterTable
from evaluation.stats.codes import Mask


def _parse_mode_term(table: RaterTable, text: str) -> tuple[FailureMode, str | None]:
    """Return the mode and the tool of NAME or NAME~TOOL. Both may contain a tilde."""
    catalog = ModeCatalog(table)
    name, tool = text, None
    while not (mode := catalog.find_mode(name, with_former_names=True)) and "~" in name:
        name = name.rpartition("~")[0]
        tool = text[len(name) + 1 :]
    return mode or catalog.get_mode(name), tool


def _select_mode(table: RaterTable, text: str) -> Mask:
    mode, tool = _parse_mode_term(table, text)
    if tool is None:
        return mode.mask
    return mode.match_tool(resolve_value("tool", tool, chain(mode.tools, list_tools(table))))


def _select_model_assigned(table: RaterTable, name: str) -> Mask:
    return ModeCatalog(table).get_mode(name, with_former_names=True).match_model_assigned()


def _list_mode_names(table: RaterTable) -> list[str]:
    return [mode.name for mode in ModeCatalog(table).list_active()]


def _reads_labels(table: RaterTable, text: str) -> bool:
    return _parse_mode_term(table, text)[0].reads_labels


FILTERS = [
    FilterKey(
        "mode",
        _select_mode,
        "A failure mode, and perhaps the tool at fault: NAME, or NAME~TOOL",
        _list_mode_names,
        reads_labels=_reads_labels,
    ),
    FilterKey(
        "assigned-mode",
        _select_model_assigned,
        "A failure mode that only a model assigned to the episode",
        _list_mode_names,
        reads_labels=_reads_labels,
    ),
    FilterState("unexplained", lambda table: ModeCatalog(table).match_unexplained()),
]
