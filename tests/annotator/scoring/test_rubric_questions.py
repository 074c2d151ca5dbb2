import pytest

from annotator.scoring.models import EvaluatorVersion
from evaluation.evaluators.specs import SpecError
from tests.builders import episode, user
from tests.fixtures.labelling import EFFORT, add_axes, build_axis

TONE = build_axis("tone", "verdict", question="Was it polite?", guidance="Sarcasm is a No.")


def test_a_judge_keeps_the_rubrics_wording_until_it_is_saved_again(
    project, seed_episodes, create_evaluator, start_provider, run_evaluator, client_as
):
    add_axes(project, [TONE])
    seed_episodes([episode(user("Hi"))])
    server, first = start_provider(), create_evaluator("j", axis="tone")
    add_axes(project, [TONE | {"question": "Was it kind?"}])
    run_evaluator(first)
    [request] = server.requests
    assert "Was it polite?\n\nSarcasm is a No." in request.body["messages"][0]["content"]
    client, url = client_as("owner"), f"/p/default/evaluators/{first.evaluator_id}/"
    assert "differs from the current rubric" in client.get(url).text
    second = create_evaluator("j", axis="tone")
    assert (second.name, second.spec["question"][:12]) == ("2", "Was it kind?")
    assert "differs from the current rubric" not in client.get(url).text


@pytest.mark.parametrize("key", ["effort", "tone"])
def test_a_judge_needs_a_verdict_axis_of_the_rubric(project, create_evaluator, key):
    add_axes(project, [EFFORT])
    with pytest.raises(SpecError, match=f"no verdict axis {key}. Choose from task, policy"):
        create_evaluator("j", axis=key)


def test_a_spec_that_was_stored_without_newer_fields_gets_no_new_version(create_evaluator):
    version = create_evaluator("j")
    del version.spec["question"]
    EvaluatorVersion.objects.filter(pk=version.pk).update(spec=version.spec)
    assert create_evaluator("j") == version
