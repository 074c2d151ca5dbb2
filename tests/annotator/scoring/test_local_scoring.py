from annotator.episodes.packs import find_pack
from annotator.scoring.local_scoring import score_batch
from annotator.scoring.models import Verdict
from annotator.scoring.pending import find_pending_episodes, retry_local_errors
from annotator.scoring.verdicts import NewVerdict, remove_verdicts, store_verdicts
from annotator.scoring.versions import find_version
from evaluation import verdict as core
from evaluation.episode import Reward
from tests.builders import call, episode
from tests.fixtures.judges import list_outcomes


def get_findings(row):
    return dict(row.verdicts.values_list("version__evaluator__name", "finding"))


def test_local_evaluators_run_automatically_after_an_import(project, seed_episodes, run_jobs):
    [row] = seed_episodes([episode(call("cancel_reservation"), gold=[], reward=Reward(1))])
    run_jobs()
    assert sorted(get_findings(row)) == ["boundary", "contract", "native", "schema", "write-diff"]
    assert get_findings(row)["boundary"] == "premature_commitment"
    project.refresh_from_db()
    assert project.scoring_request is None
    assert not project.jobs.exists()


def test_a_batch_that_runs_twice_stores_each_verdict_once_and_fills_gaps(project, seed_episodes):
    ids = [row.pk for row in seed_episodes([episode(), episode()])]
    score_batch(project, ids, lambda done: None)
    remove_verdicts(Verdict.objects.filter(episode=ids[0], version__evaluator__name="native"))
    assert find_pending_episodes(project) == [ids[0]]
    score_batch(project, ids, lambda done: None)
    assert Verdict.objects.count() == 10


def test_verdicts_from_a_pack_that_changed_meanwhile_stay_pending(project, seed_episodes):
    [row] = seed_episodes([episode()], domain="airline")

    def rebind(_):
        project.runs.update(pack=find_pack(project, "retail"))

    score_batch(project, [row.pk], rebind)
    assert not Verdict.objects.exists()


def test_a_local_evaluators_errors_are_scored_again_on_request(project, seed_episodes, run_jobs):
    ids = [row.pk for row in seed_episodes([episode(reward=Reward(1)), episode(reward=Reward(1))])]
    native = find_version(project, "native")
    store_verdicts([NewVerdict(native.pk, pk, core.Verdict.error("It stalled.")) for pk in ids])
    retry_local_errors(project, [native], ids[:1])
    run_jobs()
    assert list_outcomes(native) == ["pass", "error"]
