from annotator.episodes.runs import rename_run
from annotator.monitoring.models import MonitorMeasure
from tests.annotator.raters.helpers import select_keys


def test_saved_filters_follow_a_renamed_run(project, rows):
    where = '(run:Second OR -run:“first run”,second)  "run:second" OR run:second'
    watches = MonitorMeasure("judge", "native", where=where)._asdict()
    monitor = project.monitors.create(name="m", watches=watches, threshold=0.5, minimum=1)
    project.studies.update(where="NOT run:second", design="run")
    study = project.studies.get()
    study.strata.create(name="second", size=0, frame=b"")

    rename_run(project.runs.get(name="second"), 'v2 (OR "new")')

    monitor.refresh_from_db()
    study.refresh_from_db()
    name = r'"v2 (OR \"new\")"'
    expected = f'(run:{name} OR -run:"first run",{name})  "run:second" OR run:{name}'
    assert monitor.measure == MonitorMeasure("judge", "native", where=expected)
    assert select_keys(project, monitor.measure.where) == "d"
    assert select_keys(project, study.where) == "abc"
    assert study.strata.get().name == 'v2 (OR "new")'


def test_a_rename_leaves_other_runs_and_unparsable_filters_alone(project, rows):
    rename_run(project.runs.get(name="first run"), "Second")
    for where in ("run:Second task:second", 'run:second "unclosed'):
        project.studies.update(where=where)
        rename_run(project.runs.get(name="second"), "third")
        assert project.studies.get().where == where
        project.runs.filter(name="third").update(name="second")
