import pytest

from annotator.domains.tool_lists import remove_tools, save_tools
from annotator.episodes.packs import find_pack
from evaluation.episode import Tool
from evaluation.errors import InputError
from tests.annotator.domains.shop import (
    BASE_PACK,
    add_pack,
    load_outcomes,
    load_verdicts,
    make_cancel_episode,
    make_tools,
)


def save_schemas(target, tools, since=""):
    return save_tools(target, tools, since=since, source="test", by=None)


def test_each_episode_is_judged_by_the_version_in_force_when_it_ran(
    project, seed_episodes, run_jobs
):
    times = ["2025-12-01", "2026-01-15", "2026-02-15", None]
    rows = seed_episodes([make_cancel_episode("pending", started_at=time) for time in times])
    run_jobs()
    assert load_outcomes("schema", rows) == ["skipped"] * 4

    save_schemas(project.runs.get(), make_tools("integer"), "2026-02-01")
    save_schemas(project.runs.get(), make_tools(), "2026-01-01")
    run_jobs()
    assert load_outcomes("schema", rows) == ["pass", "pass", "fail", "fail"]

    remove_tools(project.tool_lists.latest("since"), None)
    run_jobs()
    assert load_outcomes("schema", rows) == ["pass"] * 4


def test_a_packs_schemas_apply_to_descendants_unless_a_run_overrides_them(
    project, seed_episodes, run_jobs
):
    add_pack(project, BASE_PACK)
    add_pack(project, "name: later\nextends: shop\n")
    rows = [
        seed_episodes([make_cancel_episode("pending")], run=name, domain="later")[0]
        for name in "ab"
    ]
    run_jobs()
    save_schemas(project.runs.get(name="b"), make_tools())
    save_schemas(find_pack(project, "shop"), make_tools("integer"))
    run_jobs()
    assert load_outcomes("schema", rows) == ["fail", "pass"]


def test_saved_schemas_fill_in_only_what_an_episode_omits(project, seed_episodes, run_jobs):
    rows = seed_episodes([make_cancel_episode("pending", tools=make_tools())])
    save_schemas(project.runs.get(), make_tools("integer", required=["total"]))
    run_jobs()
    assert [verdict.finding for verdict in load_verdicts("schema", rows)] == ["schema_drift"]


def test_the_list_in_force_is_not_saved_again(project):
    pack = find_pack(project, "retail")
    save_schemas(pack, make_tools())
    assert "already in force" in save_schemas(pack, make_tools()[::-1])
    assert project.tool_lists.count() == 1


@pytest.mark.parametrize(
    ("schema", "since", "message"),
    [
        ({"type": "text"}, "", "input schema of odd"),
        ({"$ref": "other.json"}, "", "input schema of odd"),
        ({"type": "object"}, "last week", "not a date"),
    ],
)
def test_an_unusable_schema_or_time_is_rejected(project, schema, since, message):
    with pytest.raises(InputError, match=message):
        save_schemas(find_pack(project, "retail"), [Tool("odd", "", schema)], since)
    assert not project.tool_lists.exists()
