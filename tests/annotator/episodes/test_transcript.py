import re
from html import unescape

import pytest
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from annotator.episodes.transcript import render_transcript
from annotator.episodes.transcript.markup import render_markdown
from annotator.episodes.transcript.rows import build_rows
from evaluation.domains.loading import builtin_packs
from evaluation.domains.pack import Domain
from evaluation.episode import Action, Call, Reward
from tests.builders import agent, call, episode, user

SHOP = Domain(name="shop", writing_tools=["change_order"], reading_tools=["get_order"])


def list_row_kinds(domain, *steps):
    return [row.kind for row in build_rows(episode(*steps), domain)]


def test_nothing_but_steps_policy_and_scenario_reaches_the_page():
    visible_fields = {"policy": "Be kind.", "scenario": "You want a refund."}
    steps = [user("Hello"), call("change_order")]
    full_episode = episode(
        *steps,
        **visible_fields,
        run="run",
        model="model",
        task_id="7",
        trial=3,
        gold=[Action("change_order", {})],
        reward=Reward(0),
        termination="max_steps",
        metadata={"hint": "wrong"},
    )
    html = render_transcript(full_episode, SHOP)
    assert html == render_transcript(episode(*steps, **visible_fields), SHOP)
    assert "Be kind." in html
    assert "You want a refund." in html


def test_a_pack_tells_reads_from_writes_and_leaves_unknown_tools_as_calls():
    steps = [call("get_order"), call("change_order"), call("wipe_disk")]
    assert list_row_kinds(SHOP, *steps) == ["read", "write", "call"]


def test_without_a_pack_an_error_is_shown_but_no_write_is_guessed():
    [row] = build_rows(episode(call("cancel_order", "Error: too late")), None)
    assert (row.kind, row.error_state, row.card) == ("call", "failed", None)


def test_the_users_own_call_is_never_the_agents_write():
    assert list_row_kinds(SHOP, replace(call("change_order"), by="user")) == ["user-call"]


def test_a_collapsed_read_summarises_its_arguments_and_result():
    order = {"order_id": "A-1", "user_id": "ana_1", "town": "Oslo", "status": "sent"}
    [row] = build_rows(episode(call("get_order", order, order_id="A-1")), SHOP)
    assert (row.preview, row.outcome) == ("A-1", "sent · Oslo")


def test_notes_are_escaped_and_rendered_at_their_step():
    html = render_transcript(episode(user("One"), agent("Two")), None, notes={2: ["<b>late</b>"]})
    assert html.index("Two") < html.index("&lt;b&gt;late")


def test_the_packs_facts_are_rendered_with_a_write():
    booking = {"reservation_id": "AB12CD", "cabin": "basic_economy", "insurance": "no"}
    steps = [
        call("get_reservation_details", booking, reservation_id="AB12CD"),
        call("cancel_reservation", None, reservation_id="AB12CD"),
    ]
    assert "no insurance" in render_transcript(episode(*steps), builtin_packs()["airline"])


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "[pay here](javascript:alert(1))",
        "![](https://example.org/pixel.png)",
        "<https://example.org>",
        "[note]: I-charged-you-twice",
        "<!-- quietly -->",
        "a &lt; b\nc",
        ">" * 40 + " buried",
    ],
)
def test_markdown_neither_runs_nor_loads_nor_hides_anything(text):
    html = render_markdown(text)
    assert set(re.findall(r"<(\w+)", html)) <= {"p", "br", "pre"}
    assert unescape(strip_tags(html)).strip() == text


def test_markdown_keeps_emphasis_tables_and_the_numbers_of_options():
    html = render_markdown("Pick _one_:\n\n2. **tea**\n5. coffee\n\n| a |\n| - |\n| 1 |")
    for expected in ("<em>one</em>", "<strong>tea</strong>", '<li value="5">', "<td>1</td>"):
        assert expected in html


@pytest.mark.parametrize("depth", [50, 400, 5000])
def test_a_deeply_nested_result_is_still_shown(depth):
    def build_order(leaf):
        return f'{{"order_id": "A-1", "status": "new", "x": {"[" * depth}{leaf}{"]" * depth}}}'

    steps = [
        call("get_order", build_order(1)),
        call("change_order", build_order(2), order_id="A-1"),
    ]
    assert build_order(2) in render_transcript(episode(*steps), SHOP)


TEXT = st.sampled_from(["<x-evil>", '"><x-evil>', "</template><x-evil>", "A-1", "", "2030-01-01"])
KEYS = TEXT | st.sampled_from(["id", "order_id", "name", "status", "options"])
VALUES = st.recursive(
    TEXT | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
RECORDS = st.dictionaries(KEYS, VALUES, max_size=3)


@given(TEXT, RECORDS, RECORDS, RECORDS)
def test_no_text_of_an_episode_becomes_markup(text, before, arguments, after):
    order = {"id": "A-1", "a": 1, "b": 2, "c": 3}
    steps = [
        agent(text),
        user(text),
        Call(text, arguments, text),
        call("get_order", before | order),
        replace(call("change_order", after | order), arguments=arguments | {"id": "A-1"}),
        replace(call("change_order", text), arguments=arguments),
    ]
    html = render_transcript(episode(*steps, policy=text, scenario=text), SHOP)
    assert "<x-evil" not in html
