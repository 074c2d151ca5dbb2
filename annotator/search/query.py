"""Find the episodes whose messages or tool calls contain a phrase."""

from itertools import batched

import numpy as np
import numpy.typing as npt

from annotator.episodes.loading import LOAD_BATCH_SIZE, load_packed
from annotator.projects.models import Project
from annotator.search.engines import get_engine
from annotator.search.models import IndexProgress
from annotator.search.tokenizer import (
    check_phrase_length,
    compile_phrase,
    iter_step_texts,
    split_words,
)
from evaluation.errors import InputError
from evaluation.stats.codes import Mask


def match_phrase(project: Project, ids: npt.NDArray[np.int64], text: str) -> Mask:
    """Return a mask of the `ids` whose episode contains `text`.

    Episodes that the index can't decide are scanned, so indexing progress never affects the result.
    """
    words = split_words(text)
    if not words:
        raise InputError(f"{text} has no letter or digit to search for.")
    check_phrase_length(text, words)
    progress = IndexProgress.objects.filter(project=project).first()
    search_engine = get_engine()
    matches = np.isin(ids, search_engine.find_candidates(words))
    needs_scan = (ids > (progress.last_episode if progress else 0)) | np.isin(
        ids, search_engine.list_unindexed()
    )
    if len(words) > 1 and not search_engine.has_positions:
        needs_scan |= matches
    matches[needs_scan] = np.isin(
        ids[needs_scan], _scan_transcripts(ids[needs_scan].tolist(), words)
    )
    return matches


def _scan_transcripts(ids: list[int], words: list[str]) -> list[int]:
    pattern = compile_phrase(words)
    return [
        pk
        for batch in batched(ids, LOAD_BATCH_SIZE)
        for pk, packed in load_packed(batch).items()
        if any(pattern.search(text.casefold()) for text in iter_step_texts(packed.unpack_episode()))
    ]
