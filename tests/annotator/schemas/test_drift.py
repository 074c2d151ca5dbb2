import pytest

from annotator.domains.tool_lists import remove_tools, save_tools
from annotator.schemas.drift import get_open_drifts, reset_drift_scan, scan_new_episodes
from tests.annotator.domains.shop import BASE_PACK, add_pack, make_tools
from tests.builders import call, episode


def make_month_episodes(month, total, days=8):
    """Return one episode per day whose order has `total`. If `month` is None they have no time."""
    return [
        episode(
            call("get_order", {"order_id": "A17", "total": total}),
            started_at=month and f"{month}-{day:02}",
        )
        for day in range(1, days + 1)
    ]


def test_drift_is_shown_on_every_page_until_an_owner_acknowledges_it(
    project, seed_episodes, run_jobs, client_as
):
    seed_episodes(make_month_episodes("2025-01", 12))
    run_jobs()
    first = seed_episodes(make_month_episodes("2025-02", "12")[::-1], run="later")[-1]
    run_jobs()
    (drift,) = get_open_drifts(project)
    assert (drift.tool, drift.episode, drift.step) == ("get_order", first, 1)

    owner = client_as("owner")
    for page in ("domains/", "settings/"):
        text = owner.get(f"/p/default/{page}").text
        assert first.key in text
        assert "result.total is now of type text" in text
    assert "get_order" not in client_as("annotator").get("/p/default/settings/").text

    owner.post(f"/p/default/domains/drifts/{drift.pk}/acknowledge/")
    reset_drift_scan(project)
    run_jobs()
    assert "Schema drift" not in owner.get("/p/default/settings/").text


@pytest.mark.parametrize("older", ["2024-01", None])
@pytest.mark.parametrize("watched_between", [True, False])
def test_an_older_or_undated_file_imported_later_is_no_drift(
    project, seed_episodes, older, watched_between
):
    seed_episodes(make_month_episodes("2025-01", 12))
    if watched_between:
        scan_new_episodes(project)
    seed_episodes(make_month_episodes(older, "12"), run="older")
    seed_episodes(make_month_episodes("2025-02", 12), run="newest")
    scan_new_episodes(project)
    assert not get_open_drifts(project)


def test_logs_of_the_same_days_are_compared_and_a_drift_is_reported_once(project, seed_episodes):
    seed_episodes(make_month_episodes("2025-01", 12))
    seed_episodes(
        make_month_episodes("2025-01", 12, days=4) + make_month_episodes("2025-01", "12")[4:],
        run="second",
    )
    seed_episodes(
        make_month_episodes("2025-01", 12, days=4) + make_month_episodes("2025-01", "12")[4:],
        run="third",
    )
    scan_new_episodes(project)
    assert [drift.episode.run.name for drift in get_open_drifts(project)] == ["second"]


def test_undated_files_are_compared_in_the_order_of_import(project, seed_episodes):
    seed_episodes(make_month_episodes(None, 12))
    first, *_ = seed_episodes(make_month_episodes(None, "12"), run="later")
    scan_new_episodes(project)
    assert [drift.episode for drift in get_open_drifts(project)] == [first]


def test_a_future_timestamp_does_not_hide_drift(project, seed_episodes):
    seed_episodes(make_month_episodes("2025-01", 12))
    seed_episodes(make_month_episodes("2999-01", 12, days=1))
    seed_episodes(make_month_episodes("2025-02", "12"), run="later")
    scan_new_episodes(project)
    assert len(get_open_drifts(project)) == 1


def test_the_history_continues_when_a_run_gets_its_pack(project, seed_episodes):
    seed_episodes(make_month_episodes("2025-01", 12))
    scan_new_episodes(project)
    add_pack(project, BASE_PACK)
    seed_episodes(make_month_episodes("2025-02", "12"), run="later", domain="shop")
    seed_episodes(make_month_episodes("2025-03", [12]), run="another domain", domain="retail")
    scan_new_episodes(project)
    assert [drift.episode.run.name for drift in get_open_drifts(project)] == ["later"]


def test_drift_from_a_wrong_schema_goes_with_that_schema(project, seed_episodes):
    seed_episodes(make_month_episodes("2025-01", 12))
    scan_new_episodes(project)
    save_tools(project.runs.get(), make_tools(required=["price"]), source="test", by=None)
    scan_new_episodes(project)
    assert [drift.breaks_schema for drift in get_open_drifts(project)] == [True]
    remove_tools(project.tool_lists.get(), None)
    scan_new_episodes(project)
    assert not get_open_drifts(project)
