"""The migration of the unfinished-erasure flag from IndexProgress to Project."""

from uuid import uuid4

from django.db import connection

from annotator.scoring.new_project import create_project
from annotator.search.models import IndexProgress
from annotator.transfer.erase import find_unfinished_erasures


def test_an_unfinished_erasure_survives_the_upgrade(project, earlier_schema, run_jobs):
    for indexed_project in (project, create_project("other")):
        IndexProgress.objects.create(project=indexed_project)
    with earlier_schema("projects", "0002"), connection.cursor() as cursor:
        cursor.execute(
            "UPDATE search_indexprogress SET erased_stamp = %s WHERE project_id = %s",
            [uuid4().hex, project.pk],
        )
    assert list(find_unfinished_erasures()) == [project]
    run_jobs()
    assert not find_unfinished_erasures().exists()
