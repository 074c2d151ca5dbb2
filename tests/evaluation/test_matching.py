import pytest

from evaluation.domains.matching import match_pack
from tests.builders import call, episode


@pytest.mark.parametrize(
    ("domain", "tools", "pack"),
    [
        ("Retail", [], "retail"),
        ("telecom-workflow", [], "telecom"),
        ("airline_strict", ["get_user_details", "cancel_reservation"], "airline"),
        (None, ["get_order_details"], "retail"),
        (None, ["get_user_details"], None),
        (None, [], None),
        ("retail_banking", ["get_user_details", "open_account", "freeze_card"], None),
    ],
)
def test_a_pack_is_found_by_name_or_tools_and_never_guessed(domain, tools, pack):
    matched_pack = match_pack([episode(*map(call, tools), domain=domain)])
    assert (matched_pack and matched_pack.name) == pack
