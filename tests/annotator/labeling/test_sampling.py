import numpy as np
import pytest

from annotator.raters.sampling import plan_sample
from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.errors import InputError
from tests.fixtures.labelling import build_numbered_episodes


def get_quotas(plan):
    return {quota.name: (quota.size, quota.draw) for quota in plan.quotas}


def list_drawn_ids(study):
    return list(study.items.order_by("position").values_list("episode", flat=True))


@pytest.fixture
def rows(seed_episodes):
    big = seed_episodes(build_numbered_episodes(90), run="big", domain="airline")
    small = seed_episodes(build_numbered_episodes(9), run="small", domain="retail")
    return big + small + seed_episodes(build_numbered_episodes(1), run="single", domain="retail")


def test_a_seed_repeats_a_draw_and_its_order(rows, draw_study):
    first, again, other = (
        draw_study(10, ["a"], name=n, seed=s) for n, s in [("x", 7), ("y", 7), ("z", 8)]
    )
    assert list_drawn_ids(first) == list_drawn_ids(again) != list_drawn_ids(other)
    assert list_drawn_ids(first) != sorted(list_drawn_ids(first))


def test_a_study_stores_its_seed_frame_and_strata(rows, draw_study):
    study = draw_study(20, ["a"], where="-run:single", design="run", seed=None)
    assert study.seed is not None
    frames = {
        stratum.name: np.frombuffer(stratum.frame, "<i8").tolist() for stratum in study.strata.all()
    }
    assert frames == {"big": [r.pk for r in rows[:90]], "small": [r.pk for r in rows[90:99]]}
    assert all(item.episode_id in frames[item.stratum.name] for item in study.items.all())


def test_strata_are_drawn_in_proportion_with_at_least_two_from_each(project, rows):
    plan = plan_sample(project, size=10, design="run")
    assert get_quotas(plan) == {"big": (90, 7), "small": (9, 2), "single": (1, 1)}
    plan = plan_sample(project, size=50, design="domain")
    assert get_quotas(plan) == {"airline": (90, 45), "retail": (10, 5)}


def test_a_size_too_small_for_the_strata_says_what_would_do(project, rows):
    with pytest.raises(InputError, match="at least 5 episodes"):
        plan_sample(project, size=4, design="run")


def test_a_size_beyond_the_frame_takes_all_of_it(project, rows):
    assert plan_sample(project, "run:small", size=500).size == 9


def test_enrichment_draws_half_from_disputed_episodes_and_widens_the_margin(
    project, rows, seed_verdicts
):
    seed_verdicts("x", rows, ["pass"] * 100)
    seed_verdicts("y", rows, ["fail"] * 20 + ["pass"] * 80)
    plan = plan_sample(project, size=30, design="disagreement")
    assert get_quotas(plan) == {"Evaluators agree": (80, 15), "Evaluators disagree": (20, 15)}
    assert plan.margin > plan_sample(project, size=30).margin
    assert get_quotas(plan_sample(project, size=60, design="disagreement")) == {
        "Evaluators agree": (80, 40),
        "Evaluators disagree": (20, 20),
    }


def test_rare_patterns_of_verdicts_share_a_stratum(project, rows, seed_verdicts):
    seed_verdicts("x", rows, ["pass"] * 97 + ["fail"] * 3)
    seed_verdicts("y", rows, ["pass"] * 60 + ["fail"] * 38 + ["pass", None])
    assert get_quotas(plan_sample(project, size=20, design="verdicts")) == {
        "Passed by x, y.": (60, 11),
        "Failed by y. Passed by x.": (37, 7),
        "Rarer patterns": (3, 2),
    }


def test_episodes_that_the_harness_broke_are_left_out_and_counted(project, seed_episodes):
    seed_episodes(
        build_numbered_episodes(3) + build_numbered_episodes(2, termination=INFRASTRUCTURE_ERROR)
    )
    plan = plan_sample(project, size=5)
    assert (plan.size, plan.left_out) == (3, {"ended by an infrastructure error": 2})


def test_calibration_and_main_rounds_never_share_an_episode(rows, draw_study):
    before = draw_study(5, ["a", "b"], name="before", kind="calibration")
    main = draw_study(90, ["a", "b"], name="main")
    after = draw_study(50, ["a", "b"], name="after", kind="calibration")
    assert sorted(list_drawn_ids(before) + list_drawn_ids(main) + list_drawn_ids(after)) == [
        row.pk for row in rows
    ]
    with pytest.raises(InputError, match="in an earlier study"):
        draw_study(5, ["a", "b"], name="more", kind="calibration")


@pytest.mark.parametrize(
    ("annotators", "options", "message"),
    [
        (["a"], {"name": "two words"}, "letters, digits"),
        (["a"], {"name": "taken"}, "already"),
        (["a", "a"], {}, "once"),
        ([], {}, "at least one"),
        (["a"], {"labels_per_episode": 2}, "need 2 annotators"),
        (["a"], {"kind": "calibration"}, "two or more"),
        (["a"], {"where": "steps:>999"}, "No episode matches"),
    ],
)
def test_an_invalid_study_is_rejected(project, rows, draw_study, annotators, options, message):
    draw_study(1, ["a"], name="taken")
    with pytest.raises(InputError, match=message):
        draw_study(5, annotators, **options)
    assert project.studies.count() == 1
