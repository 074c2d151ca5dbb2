"""What the real SDKs wrote for each scenario is read as that scenario. See recorder/."""

from pathlib import Path

import pytest

from evaluation.domains.loading import parse_pack
from evaluation.episode import Call, Message
from evaluation.readers import read
from tests.sdks import scenarios

RECORDINGS_DIRECTORY = Path(__file__).parent / "recordings"
OUTPUTS = sorted(f"{path.parent.name}/{path.name}" for path in RECORDINGS_DIRECTORY.glob("*/*"))
# The Agents SDK exports only the id of a Responses API call.
OUTPUT_WITHOUT_MESSAGES = "openai_agents_responses/trace"
PACK = "{name: shop, extends: generic, writing_tools: [cancel_order]}"


@pytest.fixture(scope="module")
def domain():
    return parse_pack(PACK)


@pytest.mark.parametrize("scenario", scenarios.SCENARIOS, ids=lambda scenario: scenario.name)
@pytest.mark.parametrize("output", OUTPUTS)
def test_recording_is_read_as_its_scenario(domain, output, scenario):
    [episode] = read(RECORDINGS_DIRECTORY / output / f"{scenario.name}.jsonl.gz")

    [write] = domain.get_writes(episode)
    assert (write.call.arguments, write.state) == (scenarios.ARGUMENTS, scenario.write_state)
    assert scenarios.USER_MESSAGE not in str(episode.metadata)
    assert episode.metadata.get("thread_id") in (None, f"session-{scenario.name}")
    outline = [
        step.tool if isinstance(step, Call) else (step.role, step.text)
        for step in episode.steps
        if not isinstance(step, Message) or step.text != scenarios.POLICY
    ]
    if output == OUTPUT_WITHOUT_MESSAGES:
        assert outline == ["get_order", "cancel_order"]
        assert episode.incomplete
    else:
        user, agent = ("user", scenarios.USER_MESSAGE), ("agent", scenario.final_message)
        assert outline == [user, *scenario.tool_names, agent]
        assert episode.incomplete == []
