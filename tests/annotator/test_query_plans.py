"""A batch must be read by its keys, or work on a whole project takes quadratic time."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.episodes.models import Episode
from annotator.scoring.models import Verdict
from tests.builders import episode, user

TABLES = f"{Episode._meta.db_table}|{Verdict._meta.db_table}"
# The table of a statement, and the column of it that the statement restricts to a list of keys.
BATCH_QUERY = re.compile(rf'"({TABLES})"\."(id|key|episode_id)" IN \((?!SELECT)')


def explain_query(sql):
    with connection.cursor() as cursor:
        return [row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()]


@pytest.mark.parametrize("episode_count", [1, 60])
def test_importing_and_scoring_read_each_batch_by_its_keys(
    seed_episodes, create_evaluator, run_jobs, episode_count
):
    create_evaluator("either", kind="hybrid", members=["native", "schema"])
    episodes = [episode(user("Hello."), id=f"episode-{index}") for index in range(episode_count)]
    with CaptureQueriesContext(connection) as captured:
        seed_episodes(episodes)
        run_jobs()

    batch_queries = [
        (*match.groups(), query["sql"])
        for query in captured
        if (match := BATCH_QUERY.search(query["sql"]))
    ]
    assert {column for _, column, _ in batch_queries} == {"id", "key", "episode_id"}
    if connection.vendor == "sqlite":  # PostgreSQL gathers statistics of its own
        for table, column, sql in batch_queries:
            index_column = "rowid" if column == "id" else column
            index_search = re.compile(rf"SEARCH {table} .*\b{index_column}=")
            plan = explain_query(sql)
            assert any(map(index_search.match, plan)), (sql, plan)
