"""Load what annotators, adjudicators and reviewers wrote about a study's episodes."""

from collections.abc import Collection

from annotator.labeling.label_history import load_label_histories
from annotator.labeling.models import Adjudication
from annotator.review.models import Diagnosis
from annotator.tuning.models import Experiment
from evaluation.tuning.cases import Feedback


def load_feedback(experiment: Experiment, human_verdicts: dict[int, str]) -> dict[int, Feedback]:
    """Return the feedback on each episode in `human_verdicts`, without overruled labels."""
    ids: Collection[int] = list(human_verdicts)
    feedback = {pk: Feedback() for pk in ids}
    items = dict(experiment.study.items.filter(episode__in=ids).values_list("pk", "episode"))
    for item_id, histories in load_label_histories(items).items():
        entry = feedback[items[item_id]]
        for label in (history.label for history in histories):
            if label.answers.get(experiment.axis) == human_verdicts[items[item_id]]:
                entry.notes += filter(None, [label.note])
                entry.marked_steps = sorted({*entry.marked_steps, *label.steps})
    adjudications = Adjudication.objects.filter(item__in=items, is_current=True).exclude(reason="")
    for item_id, reason in adjudications.order_by("pk").values_list("item", "reason"):
        feedback[items[item_id]].adjudication_reasons.append(reason)
    diagnoses = Diagnosis.objects.filter(episode__in=ids, evaluator=experiment.baseline.evaluator)
    for pk, cause, comment in diagnoses.order_by("pk").values_list("episode", "cause", "comment"):
        feedback[pk].review_causes.append(": ".join(filter(None, [cause, comment])))
    return feedback
