"""Simulated episodes, verdicts and labels for the dashboards' tests."""

import random

import numpy as np

from annotator.core.cache import invalidate_cache
from annotator.labeling.models import Adjudication, Assignment, Item, Label
from annotator.labeling.rubrics import get_current_rubric
from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from evaluation.episode import INFRASTRUCTURE_ERROR, Action, Reward
from evaluation.verdict import Outcome, Verdict
from tests.builders import agent, call, episode, user

AXES = ("task", "policy", "commitment")
CANCEL = Action("cancel_reservation", {"reservation_id": "A1"})
OPPOSITE = {"pass": "fail", "fail": "pass"}


def make_bookings(tasks, trials, *, seed=0):
    """Return episodes, 35% of them wrong. Even tasks expect a cancellation; odd ones forbid it."""
    rng = random.Random(seed)
    episodes = []
    for task in range(tasks):
        for trial in range(trials):
            is_right, expected = rng.random() < 0.65, task % 2 == 0
            steps = [user("Cancel A1."), *[call("get_user_details")] * rng.randrange(14)]
            steps += [call(CANCEL.tool, **CANCEL.arguments)] if is_right == expected else []
            episodes.append(
                episode(
                    *steps,
                    agent("Done."),
                    task_id=str(task),
                    trial=trial,
                    gold=[CANCEL] if expected else [],
                    reward=Reward(float(is_right)),
                    termination=INFRASTRUCTURE_ERROR if rng.random() < 0.04 else "user_stop",
                )
            )
    return episodes


def add_noise(truth, rng, *, misses=0.1, false_alarms=0.1, unsure=0.0):
    if rng.random() < unsure:
        return "unsure"
    is_wrong = rng.random() < (misses if truth == "fail" else false_alarms)
    return OPPOSITE[truth] if is_wrong else truth


def add_verdicts(project, name, outcomes, *, kind=IMPORTED, spec=None, repeat=0, finding=""):
    """Store `outcomes`, keyed by episode id, as verdicts of the evaluator `name`."""
    version = add_version(project, name, kind, spec or {})
    store_verdicts(
        [
            NewVerdict(version.pk, pk, Verdict(Outcome(outcome), finding), repeat)
            for pk, outcome in outcomes.items()
        ]
    )


def add_study(project, labels, *, name="pilot", strata=(), adjudicated=None, kind="main"):
    """Create a study from `labels`, {episode id: {annotator: answer}}, and the frames in `strata`.

    An answer is one outcome for all axes, or a dict by axis.
    """
    study = project.studies.create(name=name, kind=kind, rubric=get_current_rubric(project))
    stratum_of = {}
    for index, frame in enumerate(strata):
        packed = np.array(frame, "<i8").tobytes()
        stratum = study.strata.create(name=str(index), size=len(frame), frame=packed)
        stratum_of |= dict.fromkeys(frame, stratum)
    names = dict.fromkeys(annotator for answers in labels.values() for annotator in answers)
    participants = {annotator: study.participants.create(name=annotator) for annotator in names}
    for position, (pk, answers) in enumerate(labels.items()):
        item = Item.objects.create(
            study=study, episode_id=pk, stratum=stratum_of.get(pk), position=position
        )
        for annotator, answer in answers.items():
            assignment = Assignment.objects.create(item=item, participant=participants[annotator])
            assignment.latest = Label.objects.create(
                assignment=assignment, answers=_expand_answer(answer)
            )
            assignment.save()
        if answer := (adjudicated or {}).get(pk):
            Adjudication.objects.create(
                item=item, adjudicator="lead", answers=_expand_answer(answer)
            )
    invalidate_cache(study)
    return study


def _expand_answer(answer):
    return answer if isinstance(answer, dict) else dict.fromkeys(AXES, answer)


def add_stratified_study(project, truth, size, *, annotators=("a", "b"), seed=0, name="pilot"):
    """Create a study in which half of the sample fails. Label noise leaves some conflicts open."""
    rng = random.Random(seed)
    strata = [[pk for pk in truth if truth[pk] == outcome] for outcome in OPPOSITE]
    sizes = size - size // 2, size // 2
    sample = [pk for frame, n in zip(strata, sizes, strict=True) for pk in rng.sample(frame, n)]
    miss_rates = dict(zip(AXES, (0.04, 0.3, 0.1), strict=True))
    labels = {
        pk: {
            annotator: {
                axis: add_noise(truth[pk], rng, misses=miss_rate, false_alarms=0.03, unsure=0.01)
                for axis, miss_rate in miss_rates.items()
            }
            for annotator in rng.sample(annotators, 2)
        }
        for pk in sample
    }
    adjudicated = {pk: truth[pk] for pk in sample[::3]}
    return add_study(project, labels, name=name, strata=strata, adjudicated=adjudicated)


def make_episodes(count, **fields):
    return [episode(user("Hello."), agent("Done."), **fields) for _ in range(count)]


def add_scored_runs(project, seed_episodes, rng):
    """Store two scored runs and return the true outcomes. Their names need escaping in a filter."""
    truth = {}
    for seed, run in enumerate(("base", 'new, "tuned" <b>run</b>')):
        episodes = make_bookings(14, 4, seed=seed)
        rows = seed_episodes(episodes, run=run, domain="airline")
        for row, source in zip(rows, episodes, strict=True):
            truth[row.pk] = "pass" if source.reward.value else "fail"

    def make_verdicts(**errors):
        return {pk: add_noise(outcome, rng, **errors) for pk, outcome in truth.items()}

    add_verdicts(project, "native", make_verdicts(misses=0.05, false_alarms=0.05), kind="native")
    add_verdicts(project, "judge", make_verdicts(misses=0.9), spec={"prompt": "old"})
    for repeat in range(3):
        add_verdicts(project, "judge", make_verdicts(misses=0.7, unsure=0.1), repeat=repeat)
    add_verdicts(project, "task", dict(list(make_verdicts().items())[::2]))
    idle = dict.fromkeys(list(truth)[:9], "pass")
    add_verdicts(project, "write-diff", idle, kind="write-diff", finding="nothing_to_write")
    suspect = dict.fromkeys(list(truth)[9:12], "unsure")
    add_verdicts(project, "write-diff", suspect, kind="write-diff", finding="suspect_gold")
    return truth
