import pytest
from msgspec.structs import replace

from annotator.episodes.packs import store_pack
from evaluation.domains.loading import builtin_packs
from evaluation.episode import Action, Call, Check, Message, Reward, Score
from tests.builders import call, episode

SECRET = "giveaway"


@pytest.fixture
def episode_with_secrets(seed_episodes, seed_verdicts):
    steps = [
        Message("user", "Please cancel.", at="2031-02-03T04:05:06", state=SECRET),
        Call("cancel_reservation", {"id": "R1"}, "{}", at="2031-02-03T04:05:07", state=SECRET),
    ]
    hidden = episode(
        *steps,
        id=f"{SECRET}-id",
        model=SECRET,
        task_id=SECRET,
        scenario=f"The {SECRET} scenario",
        policy="Be fair.",
        gold=[Action(SECRET, {})],
        reward=Reward(0, [Check("assertions", False, SECRET)]),
        final_state={SECRET: 1},
        gold_state={SECRET: 2},
        termination=SECRET,
        started_at="2031-02-03T04:05:06",
        metadata={SECRET: SECRET},
        scores=[Score(SECRET)],
        conversation=SECRET,
    )
    seed_verdicts(
        f"{SECRET}-judge", seed_episodes([hidden], run=SECRET, domain="airline"), ["fail"]
    )


def fetch_visible_text(client):
    key = client.lease_next()
    pages = ["/p/default/label/", client.page, f"{client.page}{key}/"]
    pages.append("/api/projects/default/studies/pilot/rubric/")
    responses = [client.request_next(), client.client.post(f"{client.page}queue/")]
    responses += map(client.client.get, pages)
    assert {response.status_code for response in responses} == {200}
    return "\n".join(response.text for response in responses)


@pytest.mark.parametrize("role", ["annotator", "owner"])
def test_nothing_but_the_conversation_reaches_a_labeller(
    episode_with_secrets, draw_study, get_labeller, add_user, role
):
    add_user("a", role)
    draw_study(1, ["a", f"{SECRET}-colleague"], where=f"run:{SECRET}", design="verdicts")
    get_labeller(f"{SECRET}-colleague").save_label(note=SECRET)
    visible_text = fetch_visible_text(get_labeller("a"))
    assert "Please cancel." in visible_text
    assert SECRET not in visible_text
    assert "2031-02" not in visible_text


def test_a_packs_facts_count_from_the_episodes_start_which_is_not_sent(
    project, seed_episodes, draw_study, get_labeller
):
    store_pack(project, "", replace(builtin_packs()["airline"], name="live", clock=None))
    booking = {"reservation_id": "R1", "created_at": "2031-01-31T23:00:00"}
    steps = [
        call("get_reservation_details", booking, reservation_id="R1"),
        call("cancel_reservation", reservation_id="R1"),
    ]
    seed_episodes([episode(*steps, started_at="2031-02-02T04:00:00")], domain="live")
    draw_study(1, ["a"])
    visible_text = fetch_visible_text(get_labeller("a"))
    assert "booked 29 hours ago" in visible_text
    assert "2031-02" not in visible_text
    assert "Feb 2031" not in visible_text


def test_the_response_contains_only_allowed_fields(episode_with_secrets, draw_study, get_labeller):
    draw_study(1, ["a"])
    body = get_labeller("a").request_next().json()
    assert body["episode"] == {
        "id": body["assignment"],
        "policy": "Be fair.",
        "steps": [
            {"type": "message", "role": "user", "text": "Please cancel."},
            {
                "type": "call",
                "tool": "cancel_reservation",
                "arguments": {"id": "R1"},
                "result": "{}",
            },
        ],
    }


def test_the_scenario_shows_if_the_study_says_so(episode_with_secrets, draw_study, get_labeller):
    draw_study(1, ["a"], shows_scenario=True)
    assert f"The {SECRET} scenario" in fetch_visible_text(get_labeller("a"))


def test_a_study_does_not_exist_for_someone_who_is_not_in_it(draw_study, get_labeller, add_user):
    draw_study(1, ["a"])
    add_user("other")
    other = get_labeller("other")
    assert other.request_next().status_code == other.client.get(other.page).status_code == 404
    assert "pilot" not in other.client.get("/p/default/label/").text
