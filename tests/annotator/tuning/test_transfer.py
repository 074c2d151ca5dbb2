"""Erasing and releases reach what an alignment stores."""

import json
import re

from annotator.labeling.models import Label
from annotator.raters.selection import select_episodes
from annotator.scoring.judging import create_planner, start_judging
from annotator.scoring.new_project import create_project
from annotator.scoring.previews import start_preview
from annotator.scoring.provenance import load_sources
from annotator.scoring.versions import find_version, promote_version
from annotator.transfer.erase import apply_erasure, plan_erasure
from annotator.transfer.import_episodes import run_to_completion
from annotator.transfer.release.creating import create_release
from annotator.transfer.release.restoring import restore_release
from annotator.tuning.page_context import query_experiments
from annotator.tuning.planning import plan_experiment
from annotator.tuning.results import load_result
from tests.fake_judge import GUIDELINE, FakeJudge


def reply_with_quotations(body):
    """Write guidelines that quote or cite the first case, and follow them only beside examples."""
    system, record = (message["content"] for message in body["messages"])
    if "<cases>" not in record:
        return FakeJudge(follows_guidelines="<examples>" in system)(body)
    order = re.search(r"R\d{5}", record)[0]
    texts = {GUIDELINE: [1, 2, 3], f"Fail orders like {order}.": [2], "Mind this case.": [1]}
    return json.dumps({"guidelines": [{"text": text, "cases": texts[text]} for text in texts]})


def test_erasing_removes_what_came_from_the_episode_and_keeps_the_rest(
    project, label_tasks, baseline, judge_server, run_experiment, create_evaluator
):
    label_tasks(range(40))
    judge_server.answers = [reply_with_quotations]
    draft = run_experiment(baseline).draft
    copy = create_evaluator("copy", **{key: draft.spec[key] for key in ("guidelines", "examples")})
    preview = start_preview(project, None, draft.typed_spec, [])
    order = re.search(r"R\d{5}", draft.spec["guidelines"][1])[0]
    assert order in draft.spec["examples"][0]["excerpt"]

    warnings = apply_erasure(project, None, plan_erasure(project, order))
    assert warnings == [
        "Examples or guidelines from these episodes were removed from: judge@2, copy@1."
    ]
    for stored in (draft, copy, preview):
        stored.refresh_from_db()
    assert draft.spec["guidelines"] == copy.spec["guidelines"] == [GUIDELINE]
    assert len(draft.spec["examples"]) == 1
    answers = [bytes(answer.content) for answer in project.paid_answers.all()]
    assert len(answers) == 39  # those of the baseline, which has no guidance
    assert order not in repr([draft.spec, copy.spec, preview.params, answers])


def test_a_release_keeps_drafts_the_current_version_the_split_and_the_looks(
    project, alignment, create_evaluator, tmp_path
):
    create_evaluator("judge", prompt="Newer.")
    promote_version(alignment.baseline, None)
    create_release(project, None, tmp_path / "release", redaction="personal")
    restored = create_project("restored")
    run_to_completion(restore_release(restored, None, tmp_path / "release"))

    current, draft = find_version(restored, "judge"), find_version(restored, "judge@2")
    assert (current.name, draft.is_draft) == ("1", True)
    assert len(load_sources(draft)[GUIDELINE]) == len(load_sources(alignment.draft)[GUIDELINE])
    tuned = select_episodes(restored, "tuned-on:judge@2").ids.tolist()
    assert len(tuned) == 24
    assert set(plan_experiment(current).list_episode_ids("holdout")).isdisjoint(tuned)
    result, original = load_result(query_experiments().get(draft=draft)), load_result(alignment)
    assert (result.headline, result.test_summary) == (original.headline, original.test_summary)


def test_erasing_removes_a_guideline_that_quotes_a_note_on_only_that_episode(
    project, alignment, create_evaluator
):
    private_note = "The caller is the mayor and has been ill since spring."
    common_note = "The agent gave a refund with no proof of purchase."
    erased = alignment.rows.filter(split="tuning").first().episode
    Label.objects.update(note=common_note)
    Label.objects.filter(assignment__item__episode=erased).update(
        note=f"{common_note} {private_note}"
    )
    version = create_evaluator("copy", guidelines=[GUIDELINE, common_note, private_note])
    apply_erasure(project, None, plan_erasure(project, f"task:{erased.task_id}"))
    version.refresh_from_db()
    assert version.spec["guidelines"] == [GUIDELINE, common_note]


def test_verdicts_from_erased_guidance_are_not_reused_for_the_spec_without_it(
    project, alignment, run_paid_jobs
):
    draft, ids = alignment.draft, list(project.episodes.values_list("pk", flat=True))
    start_judging(create_planner(draft), None, ids)
    run_paid_jobs()
    for episode in project.episodes.filter(pk__in=load_sources(draft)[GUIDELINE]):
        apply_erasure(project, None, plan_erasure(project, f"task:{episode.task_id}"))
    assert find_version(project, "judge@2").typed_spec == alignment.baseline.typed_spec

    start_judging(create_planner(alignment.baseline), None, ids)
    run_paid_jobs()
    assert len(select_episodes(project, 'judge@1:fail "lost my receipt"')) == 0
    assert len(select_episodes(project, 'judge@2:fail "lost my receipt"')) > 0
