"""Export and import a suite file, for a CI runner with no data. It contains no transcript."""

import json
from typing import Annotated, Literal

import msgspec
import numpy as np

from annotator.core.formatting import format_quantity
from annotator.monitoring.models import Suite, Thresholds
from annotator.monitoring.suites.cases import SuiteCases, load_cases, store_suite
from annotator.projects.models import Project, User
from annotator.reports.common.formatting import join_names
from annotator.reports.common.scope import OUTCOME_NAMES
from evaluation.errors import InputError

MAX_BYTES = 100_000_000
_CODES = {outcome: code for code, outcome in OUTCOME_NAMES.items()}

_Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$", max_length=300)]
_Version = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+@[^\x00]+$", max_length=300)]


class _CaseRecord(msgspec.Struct, forbid_unknown_fields=True):
    human: Literal["pass", "fail"]
    baseline: dict[str, Literal["pass", "fail", "unsure", "skipped", "error", "none"]]


class _SuiteFile(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    suite: _Text
    study: _Text
    axis: _Text
    min_accuracy: float | None = None
    min_recall: float | None = None
    max_regressions: int | None = None
    evaluators: Annotated[list[_Version], msgspec.Meta(min_length=1)]
    episodes: Annotated[dict[str, _CaseRecord], msgspec.Meta(min_length=1)]


def export_suite(suite: Suite) -> bytes:
    cases, keys = load_cases(suite), dict(suite.cases.values_list("episode", "episode__key"))
    episodes = {
        keys[pk]: {
            "human": OUTCOME_NAMES[human],
            "baseline": dict(zip(suite.evaluators, map(OUTCOME_NAMES.get, codes), strict=True)),
        }
        for pk, human, codes in zip(cases.ids, cases.human, cases.baseline.T, strict=True)
    }
    content = {"suite": suite.name, "study": suite.study_name, "axis": suite.axis}
    content |= suite.thresholds._asdict()
    rest = {"evaluators": suite.versions, "episodes": dict(sorted(episodes.items()))}
    return msgspec.json.format(msgspec.json.encode(content | rest))


def import_suite(project: Project, actor: User | None, content: bytes) -> Suite:
    """Import a suite file. All its episodes must be in `project`; evaluators may be added later."""
    if len(content) > MAX_BYTES:
        raise InputError(f"A suite's file is at most {MAX_BYTES // 1_000_000} MB.")
    try:
        file = msgspec.json.decode(content.decode(json.detect_encoding(content)), type=_SuiteFile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"This is not a file from `dissensus suite export`: {error}.") from None
    episode_ids = dict(project.episodes.values_list("key", "pk"))
    if missing := [key for key in file.episodes if key not in episode_ids]:
        raise InputError(
            f"The project lacks {format_quantity(len(missing))} of this suite:"
            f" {join_names(missing)}."
            " Import its episodes first."
        )
    thresholds = Thresholds(file.min_accuracy, file.min_recall, file.max_regressions)
    suite = Suite(
        project=project,
        name=file.suite,
        study_name=file.study,
        axis=file.axis,
        size=len(file.episodes),
        limits=thresholds._asdict(),
        versions=file.evaluators,
    )
    names = list(suite.evaluators)
    if len(names) != len(suite.versions):
        raise InputError("The file names an evaluator twice.")
    records = file.episodes.values()
    cases = SuiteCases(
        np.array([episode_ids[key] for key in file.episodes], np.int64),
        np.array([_CODES[case.human] for case in records], np.int8),
        np.array(
            [[_CODES[c.baseline.get(name, "none")] for c in records] for name in names], np.int8
        ),
    )
    store_suite(suite, cases, actor, "imported")
    return suite
