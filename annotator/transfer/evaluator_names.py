"""Names and versions of imported evaluators. A name must be valid in a filter."""

import re
import unicodedata
from functools import lru_cache
from itertools import takewhile
from typing import Any

from annotator.projects.models import Project
from annotator.raters.registry import load_filter_keys
from annotator.raters.table import ANNOTATOR, HUMAN
from annotator.scoring.models import IMPORTED, EvaluatorVersion

FIRST_VERSION = "1"
MAX_NAME_LENGTH = 100


@lru_cache(maxsize=1024)
def sanitize_name(name: str) -> str:
    return re.sub(r"[^\w.+/-]+", _replace_separator, name).strip("-")[:MAX_NAME_LENGTH]


def _replace_separator(match: re.Match[str]) -> str:
    """Return a hyphen for `match`, keeping a letter's combining marks, such as Thai vowels."""
    after_letter = match.start() > 0 and match.string[match.start() - 1].isalpha()
    marks = "".join(takewhile(_is_mark, match[0])) if after_letter else ""
    return marks if marks == match[0] else f"{marks}-"


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def is_reserved_name(name: str) -> bool:
    return name in load_filter_keys() or name.partition(".")[0] in (HUMAN, ANNOTATOR)


def get_or_create_imported_version(
    project: Project, name: str, version: str, spec: dict[str, Any] | None = None
) -> EvaluatorVersion:
    evaluator, _ = project.evaluators.get_or_create(name=name, defaults={"kind": IMPORTED})
    return evaluator.versions.get_or_create(name=version, defaults={"spec": spec or {}})[0]
