from annotator.labeling.models import Assignment
from annotator.labeling.rubrics import get_current_rubric
from annotator.raters.selection import select_episodes


def add_labels(project, name, rows, **answers_by_annotator):
    study = project.studies.create(name=name, rubric=get_current_rubric(project))
    items = [study.items.create(episode=row, position=n) for n, row in enumerate(rows)]
    for annotator, answers in answers_by_annotator.items():
        participant = study.participants.create(name=annotator)
        for item, answer in zip(items, answers, strict=False):
            assignment = Assignment.objects.create(item=item, participant=participant)
            assignment.latest = assignment.labels.create(answers={"task": answer})
            assignment.save()


def select_keys(project, where, study=None):
    selected = project.episodes.filter(pk__in=select_episodes(project, where, study).ids.tolist())
    return "".join(sorted(row.key for row in selected))
