import subprocess
import sys

import pytest

from evaluation.evaluators import registry
from evaluation.evaluators.registry import BUILTIN, get_local_evaluators, score
from tests.builders import agent, episode

PLUGIN_SOURCE = '''
import sys
from evaluation.verdict import Outcome, Verdict

def brief(episode, domain):
    """Was it over in one step?

    More words."""
    return len(episode.steps) == 1

def golden(episode, domain):
    episode.steps.clear()
    return Verdict(Outcome.UNSURE, "hmm")
golden.reads_gold = True

def wordy(episode, domain):
    return "fine"

def unstorable(episode, domain):
    return Verdict(Outcome.PASS, details={"it": object()})

def quits(episode, domain):
    sys.exit(3)
'''


@pytest.fixture
def installed_plugins(tmp_path, monkeypatch):
    (tmp_path / "own_checks.py").write_text(PLUGIN_SOURCE)
    info = tmp_path / "own_checks-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: own-checks\nVersion: 1\n")
    entries = [f"{n} = own_checks:{n}" for n in ("brief", "golden", "wordy", "unstorable", "quits")]
    entries += ["absent = no_such_module:check", "native = own_checks:brief"]
    (info / "entry_points.txt").write_text("\n".join(["[dissensus.evaluators]", *entries]))
    monkeypatch.syspath_prepend(tmp_path)
    registry._load_plugins.cache_clear()
    yield
    registry._load_plugins.cache_clear()


def test_an_installed_function_becomes_an_evaluator(installed_plugins):
    assert get_local_evaluators()["brief"].summary == "Was it over in one step?"
    assert score("brief", episode(agent("Hello")), None).outcome == "pass"
    assert score("brief", episode(), None).outcome == "fail"
    assert get_local_evaluators()["golden"].reads_gold


@pytest.mark.parametrize("name", ["absent", "wordy", "unstorable", "quits"])
def test_a_broken_plug_in_gives_errors_and_spares_the_others(installed_plugins, name):
    assert score(name, episode(), None).outcome == "error"
    assert score("brief", episode(), None).outcome == "fail"


def test_a_plug_in_changes_neither_a_built_in_nor_the_episode(installed_plugins):
    original = episode(agent("Hello"))
    assert score("golden", original, None).finding == "hmm"
    assert original.steps
    assert get_local_evaluators()["native"] is BUILTIN["native"]


@pytest.mark.parametrize("name", BUILTIN)
def test_an_episode_with_nothing_to_go_on_is_skipped(name):
    assert score(name, episode(agent("Hello")), None).outcome == "skipped"


def test_listing_evaluators_imports_nothing_heavy():
    code = (
        "import sys, evaluation.evaluators.registry as r; r.get_local_evaluators();"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cel", "django", "jsonschema_rs", "mcp", "numpy"} & set(loaded)


def test_a_plugin_is_unsure_of_an_incomplete_episode(installed_plugins):
    for steps in ([agent("Hi.")], []):
        verdict = score("brief", episode(*steps, incomplete=["A span is missing."]), None)
        assert (verdict.outcome, verdict.finding) == ("unsure", "incomplete")
