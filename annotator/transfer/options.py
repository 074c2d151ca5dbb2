"""Import options, shared by the command line, the upload page and the API."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from evaluation.errors import InputError
from evaluation.tables.cells import OutcomeMapping


@dataclass
class ImportOptions:
    scale: OutcomeMapping = field(default_factory=OutcomeMapping)
    columns: dict[str, str] = field(default_factory=dict)  # file header to column name
    key: str = ""  # the metadata key, and the column, by which rows find their episodes
    skip_unknown: bool = False  # leave out rows whose episode isn't in the project
    encoding: str = ""
    rater: str = ""  # the evaluator or annotator of the whole file
    study: str = ""
    run: str = ""
    domain: str = ""
    task_key: str = ""  # the metadata key that holds an episode's task id
    score_keys: list[str] = field(default_factory=list)  # metadata keys that hold recorded scores
    replace: bool = False  # the file is its annotators' whole set of labels in the study
    new_version: bool = False  # the file's verdicts become a new version of their evaluator
    preview: bool = False  # check and count, and store nothing

    def map_name(self, name: str) -> str:
        """Apply the user's mapping, which also renames episodes, evaluators and annotators."""
        return self.scale.words.get(name, name)


def parse_mapping(texts: Iterable[str]) -> dict[str, str]:
    mapping = {}
    for text in filter(str.strip, texts):
        source, equals, target = text.rpartition("=")
        if not equals or not target.strip():
            raise InputError(f"Write a mapping as THEIRS=OURS, not {text[:80]}.")
        mapping[source.strip()] = target.strip()
    return mapping
