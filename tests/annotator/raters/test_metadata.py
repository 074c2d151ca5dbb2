"""The terms `meta.KEY:VALUE` and `is:incomplete`."""

import pytest

from annotator.episodes.models import EpisodeMetadata
from annotator.raters.suggestions import suggest_terms
from annotator.raters.syntax import FilterError, format_term
from annotator.raters.table import RaterTable
from annotator.transfer.erase import apply_erasure, plan_erasure
from tests.annotator.raters.helpers import select_keys
from tests.builders import episode

METADATA = {
    "a": {
        "user": {"tier": "gold", "id": "007"},
        "tags": ["vip", "beta"],
        "latency": 0.25,
        "turns": 3.0,
        "cached": True,
        "order": 2**63 + 1,
    },
    "b": {
        "user.tier": "Free plan",
        "tags": ["beta"],
        "latency": "12",
        "turns": 10,
        "cached": False,
        "items": [{"sku": "x"}, {"sku": "y"}],
    },
    "c": {"user": {"tier": None, "id": 7}, "tags": [], "latency": -1, "my key": "1..5"},
    "d": {},
}


@pytest.fixture
def episodes(seed_episodes):
    return seed_episodes([episode(id=key, metadata=fields) for key, fields in METADATA.items()])


def test_terms_select_by_path_list_element_and_range(project, episodes):
    expected = {
        "meta.user.tier:gold": "a",
        'meta.USER.tier:"free plan",gold': "ab",
        'meta.user.tier:""': "cd",
        "-meta.user.tier:gold": "bcd",
        "meta.user.id:007": "a",
        "meta.user.id:7": "c",
        "meta.tags:beta": "ab",
        "meta.tags:beta meta.tags:vip": "a",
        "meta.items.sku:y OR meta.cached:True": "ab",
        "meta.latency:>0": "ab",
        "meta.latency:-1..0.25": "ac",
        "meta.latency:<=-1": "c",
        "meta.latency:1.2e1": "b",
        "meta.turns:3": "a",
        "meta.turns:3.0": "a",
        "meta.turns:4": "",
        f"meta.order:{2**63 + 1}": "a",
        'meta."my key":1..5': "c",
    }
    assert {where: select_keys(project, where) for where in expected} == expected


def test_a_term_that_cannot_mean_what_was_typed_is_an_error(project, episodes):
    for where, message in {
        "meta.user.teir:gold": "no metadata key named user.teir. Did you mean user.tier",
        "meta.user.tier:glod": "no value of meta.user.tier named glod. Did you mean gold",
        "meta.user.tier:>2": "compares numbers, but meta.user.tier has only text",
        "meta.latency:>fast": ">fast is not a number",
        "meta.latency:5..2": "Did you mean 2..5",
        f"meta.order:{2**63 + 2}": "no value of meta.order",
        "meta.latency>2": "Did you mean meta.latency:>2",
        "meta.tags=vip": "Did you mean meta.tags:vip",
        "metadata.tags:vip": "Did you mean meta.tags",
        "tags:vip": "Did you mean meta.tags",
        "meta:vip": "Did you mean meta.KEY",
        "meta.:vip": "Name a metadata key",
    }.items():
        with pytest.raises(FilterError, match=message):
            select_keys(project, where)


def test_any_key_and_value_can_be_selected(project, seed_episodes):
    texts = ["0", 'a "b" \\ c', "x:y,z", "50% $.[1]", "ключ", "null", "[1]", "two\nlines\0"]
    texts += ["long" * 100 + suffix for suffix in "ab"]
    seed_episodes(
        [episode(id=str(n), metadata={text: text, "all": text}) for n, text in enumerate(texts)]
    )
    for index, text in enumerate(texts):
        typed = text.replace("\0", "\N{REPLACEMENT CHARACTER}")
        for key in (typed, "all"):
            assert select_keys(project, format_term(f"meta.{key}", typed)) == str(index)


def test_keys_and_values_are_suggested(project, episodes):
    def list_suggestions(typed):
        return [text for text, _ in suggest_terms(RaterTable(project), typed)]

    assert list_suggestions("meta.user") == ["meta.user.id:", "meta.user.tier:"]
    assert list_suggestions("-meta.tags:") == ["-meta.tags:beta", "-meta.tags:vip"]
    assert list_suggestions("meta.user.tier:fr") == ['meta.user.tier:"Free plan"']
    assert list_suggestions('"meta.my key":') == ['"meta.my key":1..5']
    assert list_suggestions("meta.absent:") == []


def test_an_evaluator_whose_name_starts_with_meta_keeps_it(project, episodes, seed_verdicts):
    seed_verdicts("meta.llama", episodes, ["pass", "fail", None, None])
    assert select_keys(project, "meta.llama:fail") == "b"


def test_cached_columns_follow_new_and_erased_episodes(project, episodes, seed_episodes):
    assert select_keys(project, "meta.tags:vip OR is:incomplete") == "a"
    seed_episodes(
        [
            episode(id="e", metadata={"tags": ["vip", "new"], "region": "eu"}),
            episode(id="f", incomplete=["A span is missing."]),
        ]
    )
    assert select_keys(project, "meta.tags:vip OR is:incomplete") == "aef"
    assert select_keys(project, "meta.REGION:eu meta.tags:new") == "e"

    apply_erasure(project, None, plan_erasure(project, "meta.region:eu"))
    assert select_keys(project, "meta.tags:vip") == "a"
    assert suggest_terms(RaterTable(project), "meta.reg") == []
    assert not EpisodeMetadata.objects.filter(keys__contains="region")


@pytest.mark.slow
def test_episodes_stored_before_the_upgrade_can_be_filtered(rerun_migrations, project, episodes):
    EpisodeMetadata.objects.all().delete()
    rerun_migrations("episodes", "0003_metadata_and_incomplete")
    assert select_keys(project, "meta.tags:beta meta.latency:>1") == "b"
