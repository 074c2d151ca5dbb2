"""A pack change that coincides with a crash, a scoring batch or an import."""

import pytest

from annotator.domains.rescoring import process_rescore_requests
from annotator.domains.tool_lists import save_tools
from annotator.episodes.packs import find_pack
from annotator.episodes.storage import store_incrementally
from annotator.jobs import runner
from annotator.jobs.dispatch import lease_jobs
from annotator.jobs.planning import plan_jobs
from annotator.jobs.registry import load_job_kinds
from annotator.scoring import local_scoring
from annotator.scoring.pending import is_rescoring
from tests.annotator.domains.shop import (
    BASE_PACK,
    STRICT_PACK,
    add_pack,
    load_outcomes,
    make_cancel_episode,
    make_tools,
)


def test_rescoring_stays_pending_after_a_crash(project, seed_episodes, run_jobs, monkeypatch):
    monkeypatch.setattr("annotator.domains.rescoring.BATCH_SIZE", 1)
    rows = seed_episodes([make_cancel_episode("shipped") for _ in range(3)])
    run_jobs()
    add_pack(project, STRICT_PACK)

    def crash_after_first_batch(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        process_rescore_requests(project, crash_after_first_batch)
    assert load_outcomes("contract", rows) == ["skipped", "skipped"]
    assert is_rescoring(project)
    run_jobs()
    assert load_outcomes("contract", rows) == ["fail"] * 3
    assert not is_rescoring(project)


def test_a_batch_in_flight_stores_nothing_from_before_a_change(
    project, seed_episodes, run_jobs, monkeypatch
):
    rows = seed_episodes([make_cancel_episode("shipped")])
    score = local_scoring.score_isolated

    def score_then_change_schemas(*arguments, **options):
        scored = list(score(*arguments, **options))
        save_tools(project.runs.get(), make_tools("integer"), source="test", by=None)
        process_rescore_requests(project, lambda done, total: None)
        return iter(scored)

    plan_jobs(load_job_kinds()["score"])
    with monkeypatch.context() as patch:
        patch.setattr(local_scoring, "score_isolated", score_then_change_schemas)
        ((job, lease, _),) = lease_jobs({"free": 1})
        runner.execute_job(job, lease)
    run_jobs()
    assert load_outcomes("schema", rows) == ["fail"]


def test_a_run_imported_during_an_edit_ends_with_the_new_version(project, run_jobs):
    add_pack(project, BASE_PACK.replace("[cancel_order]", "[]"))
    importing = store_incrementally(
        project,
        [make_cancel_episode("shipped")],
        source="test",
        default_name="run",
        pack=find_pack(project, "shop"),
    )
    add_pack(project, STRICT_PACK)
    list(importing)
    assert is_rescoring(project)
    run_jobs()
    row = project.episodes.get()
    assert (row.run.pack.version, row.committed_writes) == (2, 1)
    assert load_outcomes("contract", [row]) == ["fail"]
