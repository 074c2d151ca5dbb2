import json
from functools import partial

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.domains.pack import Domain
from evaluation.domains.result_parsing import parse_result
from evaluation.domains.result_shapes import describe_shape
from evaluation.episode import Call

KEYS = st.sampled_from(["status", "error", "ok", "result", "content", "text", "code", "id"])
SCALARS = st.sampled_from([None, True, False, 0, 504, 1.5, "", "failed", "Error: no", "it's"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=5
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, VALUES, min_size=2), st.booleans())
def test_json_yaml_and_repr_give_the_same_value_state_and_shape(record, is_write):
    domain = Domain("shop", ["pay"] if is_write else [])
    dump_yaml = partial(yaml.safe_dump, sort_keys=False)
    calls = [Call("pay", {}, encode(record)) for encode in (json.dumps, dump_yaml, str)]
    assert [parse_result(call.result) for call in calls] == [record] * 3
    assert len({(domain.get_write_state(call), describe_shape(call)) for call in calls}) == 1
