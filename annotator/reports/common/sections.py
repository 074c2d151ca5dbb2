"""The components of a page or report: findings, tables, blocks and sections."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from annotator.reports.charts.chart import Chart
from annotator.reports.common.cells import Cell
from annotator.reports.common.comparisons import RaterPair
from annotator.reports.common.scope import EpisodeCount

Tone = Literal["good", "bad", "doubt", "plain"]


@dataclass(frozen=True)
class Finding:
    text: str
    episodes: EpisodeCount | None = None  # the supporting episodes
    tone: Tone = "plain"
    detail: str = ""
    noun: str = "episode"  # what its link calls them
    page_url: str = ""  # the link target, if not an episode list

    @property
    def url(self) -> str:
        return self.episodes.url if self.episodes else self.page_url

    @property
    def full_text(self) -> str:
        return f"{self.text} {self.detail}".strip()


Row = dict[str, Cell]  # by column heading


@dataclass(frozen=True)
class Table:
    key: str  # names its download, and is unique on its page
    title: str
    rows: list[Row]
    note: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)  # replace headings, except in the CSV
    max_rows: int = 1000  # on a dashboard; the CSV and the report have all


@dataclass(frozen=True)
class Block:
    """A chart, tables, or both. Tables next to a chart hold its data, and start collapsed."""

    title: str = ""
    caption: str = ""
    chart: Chart | None = None
    tables: Sequence[Table] = ()
    matrices: Sequence[RaterPair] = ()
    is_collapsed: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    intro: str
    blocks: Sequence[Block]
    warning: str = ""
    is_half_width: bool = False  # narrow enough to share a row
    findings: Sequence[Finding] = ()


def iter_tables(sections: Iterable[Section]) -> Iterator[Table]:
    return (*block.tables for section in sections for block in section.blocks)


def collect_sections(*sections: Section | None) -> list[Section]:
    """Return `sections` without the None entries."""
    return [section for section in sections if section]
