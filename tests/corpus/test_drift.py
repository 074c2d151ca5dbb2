import pytest

from annotator.schemas.drift import get_open_drifts, scan_new_episodes
from annotator.transfer.import_episodes import import_episodes
from annotator.transfer.options import ImportOptions


@pytest.mark.parametrize("reverse", [False, True])
def test_benchmark_files_raise_no_drift_in_either_order(project, corpus, reverse):
    paths = sorted(corpus.glob("tau[12]/*.json"), reverse=reverse)
    for path in paths:
        import_episodes(project, path, ImportOptions())
    scan_new_episodes(project)
    assert project.runs.count() == len(paths) > 0
    assert [(drift.tool, drift.differences) for drift in get_open_drifts(project)] == []
