import pytest

from annotator.labeling.adjudication import list_open_referrals
from annotator.labeling.answers import load_study_answers
from annotator.raters.selection import select_episodes
from annotator.transfer.release.creating import create_release
from tests.annotator.transfer.test_release import restore_into_project
from tests.builders import episode, user

LIST = "/p/default/episodes/"
QUEUE = f"{LIST}suspect-labels/"
API = "/api/projects/default"
HUMAN = ["fail"] * 6 + ["pass"] * 18


def flip_outcomes(*indices):
    opposites = {"pass": "fail", "fail": "pass"}
    return [opposites[value] if index in indices else value for index, value in enumerate(HUMAN)]


@pytest.fixture
def rows(seed_episodes, seed_verdicts, seed_labels):
    """Three reliable evaluators: all contradict row 10, two contradict row 0, and one row 20."""
    rows = seed_episodes([episode(user(f"Opening {n}")) for n in range(len(HUMAN))])
    seed_labels(rows, HUMAN)
    for name, indices in [("a", (0, 10)), ("b", (0, 10)), ("c", (10, 20))]:
        seed_verdicts(name, rows, flip_outcomes(*indices))
    for name in ("always-pass", "also-pass"):  # they agree with 75% of the labels
        seed_verdicts(name, rows, ["pass"] * len(rows))
    seed_verdicts("few", rows[:8], HUMAN[:8])
    return rows


def refer_row(client, row, **data):
    return client.post(f"{QUEUE}{row.study_items.get().pk}/", {"axis": "task"} | data)


def test_the_queue_ranks_what_reliable_evaluators_contradict(reviewer, rows):
    context = reviewer.get(QUEUE).context
    assert [evaluator.name for evaluator in context["evaluators"]] == ["a", "b", "c"]
    assert [(row.episode, row.contradicting) for row in context["rows"]] == [
        (rows[10], ["a", "b", "c"]),
        (rows[0], ["a", "b"]),
    ]
    case = reviewer.get(f"{LIST}{rows[10].pk}/", {"suspect": "task"}).context
    assert case["position"].next == rows[0].pk
    assert case["list_url"] == f"{QUEUE}#episode-{rows[10].pk}"


def test_a_referral_changes_nothing_until_it_is_adjudicated(project, reviewer, rows):
    def read_figures():
        report = reviewer.get(f"{API}/report/").json()
        return report["against_humans"], reviewer.get(f"{API}/studies/main/").json()

    figures, labels = read_figures(), reviewer.get(f"{API}/labels/").json()
    for _ in range(2):
        assert "In adjudication" in refer_row(reviewer, rows[10]).text
    assert read_figures() == figures
    [entry] = reviewer.get(f"{API}/studies/main/conflicts/").json()["results"]
    assert (entry["episode"], entry["axes"]) == (rows[10].key, ["task"])
    assert "suspect label" in reviewer.get("/p/default/studies/main/conflicts/").text

    decision = {"answers": {"task": "fail"}, "reason": "The evaluators are right."}
    reviewer.put(f"{API}/studies/main/conflicts/{entry['id']}/", decision, "application/json")
    assert rows[10].pk in select_episodes(project, "human.task:fail").ids
    assert reviewer.get(f"{API}/labels/").json() == labels
    assert reviewer.get(f"{API}/studies/main/conflicts/").json()["results"] == []
    assert "already adjudicated" in refer_row(reviewer, rows[10], withdraw="1").text


def test_an_upheld_label_is_no_longer_suspect(project, reviewer, rows):
    refer_row(reviewer, rows[0])
    url = f"/p/default/studies/main/conflicts/{rows[0].study_items.get().pk}/"
    assert [axis["key"] for axis in reviewer.get(url).context["questions"]] == ["task"]
    decision = {"answers": {"task": "fail"}, "reason": "The annotator is right."}
    reviewer.put(url.replace("/p/default", API), decision, "application/json")
    assert select_episodes(project, "suspect-label:task").ids.tolist() == [rows[10].pk]


def test_a_referral_can_be_withdrawn_and_needs_a_labelled_axis(reviewer, rows):
    refer_row(reviewer, rows[0])
    refer_row(reviewer, rows[0], withdraw="1")
    assert "There is no axis tsak" in refer_row(reviewer, rows[0], axis="tsak").text
    assert "all its labels on policy" in refer_row(reviewer, rows[0], axis="policy").text
    assert reviewer.get(f"{API}/studies/main/conflicts/").json()["results"] == []


def test_a_release_carries_an_open_referral(project, reviewer, rows, tmp_path):
    refer_row(reviewer, rows[10])
    create_release(project, None, tmp_path / "release")
    restored, _ = restore_into_project(tmp_path / "release")
    [item_id] = list_open_referrals(load_study_answers(restored.studies.get()))
    assert restored.studies.get().items.get(pk=item_id).episode.key == rows[10].key


def test_an_empty_queue_says_what_is_missing(reviewer, seed_episodes, seed_labels):
    rows = seed_episodes([episode(user("Hello"))])
    assert "Suspect labels" not in reviewer.get(LIST).text
    assert "No human verdicts yet" in reviewer.get(QUEUE).text
    seed_labels(rows, ["pass"])
    assert "No evaluator agrees with people often enough" in reviewer.get(QUEUE).text
