import pytest

from evaluation.domains.editing import set_result_state
from evaluation.domains.loading import parse_pack
from evaluation.domains.write_states import WriteState

HEAD = "name: shop  # ours\nwriting_tools: [pay]\n"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "# the end",
        HEAD + "results:\n  pay:\n    Held: failed\n\n# the end\nrules: []\n",
        HEAD + "results: {pay: {Held: failed}}\n# the end\n",
        HEAD + "# the end\nresults:\n  pay:\n    Held: failed",
    ],
)
def test_an_edit_keeps_comments_and_other_shapes(text):
    edited = set_result_state(text, "pay", "{ok: no}", WriteState.UNANSWERED)
    expected = parse_pack(text).results.get("pay", {}) | {"{ok: no}": "unanswered"}
    assert parse_pack(edited).results == {"pay": expected}
    assert edited.startswith(HEAD)
    assert "# the end" in edited


def test_a_pack_in_braces_is_written_anew():
    edited = set_result_state("{name: shop, writing_tools: [pay]}", "pay", "no", WriteState.FAILED)
    assert parse_pack(edited).results == {"pay": {"no": "failed"}}
