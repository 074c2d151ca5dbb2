import pytest

from annotator.core.cache import invalidate_cache
from annotator.labeling.rubrics import get_current_rubric


@pytest.fixture
def reviewer(client_as):
    return client_as("reviewer")


@pytest.fixture
def seed_labels(project):
    """seed_labels(rows, ["pass", "fail"]) stores one annotator's `task` labels, as if imported."""

    def seed_labels(rows, outcomes, *, name="main", **label_fields):
        rubric = get_current_rubric(project)
        study = project.studies.create(name=name, kind="imported", rubric=rubric)
        participant = study.participants.create(name="first")
        for position, (row, outcome) in enumerate(zip(rows, outcomes, strict=True)):
            item = study.items.create(episode=row, position=position)
            assignment = item.assignments.create(participant=participant)
            assignment.latest = assignment.labels.create(answers={"task": outcome}, **label_fields)
            assignment.save()
        invalidate_cache(study)
        return study

    return seed_labels
