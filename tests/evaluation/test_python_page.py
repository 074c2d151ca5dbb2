"""The examples in docs/python.md run as they are printed."""

import json

from tests.builders import call, episode
from tests.docs.manual import find_block, runs_blocks

PAGE_PATH = "docs/python.md"


def build_trial(task_id, reward, cancelled_id):
    def build_arguments(reservation):
        return {"reservation_id": reservation}

    function = {
        "name": "cancel_reservation",
        "arguments": json.dumps(build_arguments(cancelled_id)),
    }
    gold = [{"name": "cancel_reservation", "kwargs": build_arguments("AAA")}]
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "{}"},
    ]
    return {
        "task_id": task_id,
        "reward": reward,
        "info": {"task": {"actions": gold}},
        "traj": messages,
    }


@runs_blocks(PAGE_PATH, "from evaluation.domains")
def test_ten_lines_read_a_file_score_it_and_print_agreement(tmp_path, monkeypatch, capsys):
    trials = [build_trial(0, 1, "AAA"), build_trial(1, 0, "BBB"), build_trial(2, 0, "AAA")]
    (tmp_path / "results.json").write_text(json.dumps(trials))
    monkeypatch.chdir(tmp_path)
    exec(find_block(PAGE_PATH, "from evaluation.domains").text, {})
    assert "both_pass=1, first_only=0, second_only=1, both_fail=1" in capsys.readouterr().out


@runs_blocks(PAGE_PATH, "from evaluation.verdict")
def test_the_example_evaluator_points_at_the_calls_past_its_limit():
    namespace = {}
    exec(find_block(PAGE_PATH, "from evaluation.verdict").text, namespace)
    assert namespace["few_calls"](episode(*[call("look")] * 22), None).steps == [21, 22]
