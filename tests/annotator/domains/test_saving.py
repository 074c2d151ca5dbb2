import pytest

from annotator.domains.preview import preview_pack
from annotator.domains.saving import choose_pack, draft_pack, save_pack
from annotator.episodes.packs import find_pack, get_current_packs
from annotator.raters.selection import select_episodes
from evaluation.domains.source import PackError
from evaluation.errors import InputError
from tests.annotator.domains.shop import (
    BASE_PACK,
    RULE,
    STRICT_PACK,
    add_pack,
    load_outcomes,
    load_verdicts,
    make_cancel_episode,
)
from tests.builders import call, episode


def test_a_pack_added_after_an_import_binds_the_runs_that_it_fits(project, seed_episodes, run_jobs):
    rows = seed_episodes([make_cancel_episode("pending"), make_cancel_episode("shipped")])
    seed_episodes([episode(call("water_plant"))], run="garden")
    run_jobs()
    assert load_outcomes("contract", rows) == ["skipped", "skipped"]

    assert [run.name for run in add_pack(project, STRICT_PACK)] == ["run"]
    run_jobs()
    assert load_outcomes("contract", rows) == ["pass", "fail"]
    assert len(select_episodes(project, "writes:1 domain:shop")) == 2
    assert project.runs.get(name="garden").pack is None


def test_an_edit_scores_again_only_its_runs_and_only_what_reads_it(
    project, seed_episodes, run_jobs, seed_verdicts
):
    add_pack(project, BASE_PACK)
    shop_rows = seed_episodes([make_cancel_episode("shipped")])
    other = seed_episodes([make_cancel_episode("shipped")], run="other", domain="retail")
    seed_verdicts("judge", shop_rows, ["pass"])
    run_jobs()

    def load_unaffected_verdicts():
        shop_verdicts = [load_verdicts(name, shop_rows) for name in ("judge", "native", "boundary")]
        return [*shop_verdicts, load_verdicts("contract", other)]

    before = load_unaffected_verdicts()
    add_pack(project, STRICT_PACK)
    run_jobs()
    assert load_outcomes("contract", shop_rows) == ["fail"]
    assert load_unaffected_verdicts() == before
    assert all(before)


def test_descendants_inherit_an_edit_and_a_new_child_binds_no_run(project, seed_episodes, run_jobs):
    add_pack(project, BASE_PACK)
    old = seed_episodes([make_cancel_episode("shipped")])
    assert add_pack(project, "name: later\nextends: shop\n") == []
    new = seed_episodes([make_cancel_episode("shipped")], run="new", domain="later")

    add_pack(project, STRICT_PACK)
    run_jobs()
    assert load_outcomes("contract", old + new) == ["fail", "fail"]
    assert set(project.runs.values_list("pack__name", "pack__version")) == {
        ("shop", 2),
        ("later", 2),
    }


def test_an_edit_that_breaks_a_descendant_or_makes_a_cycle_is_rejected(project):
    add_pack(project, BASE_PACK)
    add_pack(project, f"name: later\nextends: shop\n{RULE}")
    with pytest.raises(PackError, match=r"breaks the later pack.* line 5"):
        add_pack(project, BASE_PACK.replace("into: orders", "into: things"))
    with pytest.raises(PackError, match="Line 2: `later` extends this pack"):
        add_pack(project, BASE_PACK.replace("generic", "later"))
    assert find_pack(project, "shop").version == 1


def test_the_same_text_adds_no_version_whatever_its_line_ends(project):
    add_pack(project, BASE_PACK)
    add_pack(project, BASE_PACK.replace("\n", "\r\n"))
    assert find_pack(project, "shop").version == 1


def test_a_pack_read_before_another_was_saved_is_not_saved(project):
    stale_draft = draft_pack(project, BASE_PACK)
    add_pack(project, STRICT_PACK)
    with pytest.raises(InputError, match="at the same moment"):
        save_pack(stale_draft, None)


def test_a_run_that_loses_its_pack_loses_its_counts_and_stays_unbound(
    project, seed_episodes, run_jobs
):
    add_pack(project, BASE_PACK)
    rows = seed_episodes([make_cancel_episode("shipped")])
    run_jobs()
    choose_pack(project.runs.get(), None, None)
    assert add_pack(project, STRICT_PACK) == []
    run_jobs()
    assert load_outcomes("contract", rows) == ["skipped"]
    assert project.episodes.get().committed_writes is None


@pytest.mark.parametrize("scored", [True, False])
def test_a_preview_lists_changed_verdicts_and_saves_nothing(
    project, seed_episodes, run_jobs, scored
):
    add_pack(project, BASE_PACK)
    _, shipped = seed_episodes([make_cancel_episode("pending"), make_cancel_episode("shipped")])
    if scored:
        run_jobs()
    preview = preview_pack(draft_pack(project, STRICT_PACK))
    assert (preview.total, preview.sample_size, preview.changed_count) == (2, 2, 1)
    assert preview.counts == [(("contract", "pass", "fail"), 1)]
    assert [row for row, _ in preview.listed_episodes] == [shipped]
    assert get_current_packs(project)["shop"].version == 1


def test_a_preview_of_many_episodes_is_of_a_sample(project, seed_episodes, monkeypatch):
    monkeypatch.setattr("annotator.domains.preview.MAX_SAMPLE_SIZE", 3)
    seed_episodes([make_cancel_episode("shipped") for _ in range(7)])
    preview = preview_pack(draft_pack(project, STRICT_PACK))
    assert (preview.total, preview.sample_size, preview.changed_count) == (7, 3, 3)
