import subprocess
import sys
import textwrap

from evaluation.episode import Reward
from evaluation.isolation import ScoringRequest, score_isolated, stop_idle_pools
from evaluation.packing import pack_episode
from tests.builders import episode

PLUGIN = """
import os, time
from evaluation.verdict import Outcome, Verdict

def unreliable(episode, domain):
    if episode.task_id == "raise":
        raise KeyError("x")
    if episode.task_id == "die":
        os._exit(3)
    if episode.task_id == "stall":
        time.sleep(600)
    return Verdict(Outcome.PASS)
"""
ABANDONED_BATCH = """
import gc, time
from evaluation.isolation import map_isolated

# The second chunk blocks the child process, and the later ones fill the pipe.
results = map_isolated(time.sleep, [0.0] * 25 + [60.0] * 50_000, retry=None)
next(results)
time.sleep(0.5)
results.close()
gc.collect()
"""


def test_abandoning_a_batch_prints_no_traceback():
    process = subprocess.run([sys.executable, "-c", ABANDONED_BATCH], capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")


def test_an_exception_crash_or_timeout_affects_only_one_verdict(tmp_path, monkeypatch):
    (tmp_path / "unreliable.py").write_text(textwrap.dedent(PLUGIN))
    (tmp_path / "unreliable-1.dist-info").mkdir()
    (tmp_path / "unreliable-1.dist-info/METADATA").write_text("Name: unreliable\nVersion: 1\n")
    (tmp_path / "unreliable-1.dist-info/entry_points.txt").write_text(
        "[dissensus.evaluators]\nunreliable = unreliable:unreliable\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    stop_idle_pools()  # they have the previous sys.path
    episodes = [
        episode(task_id=name, reward=Reward(1)) for name in ["a", "raise", "die", "stall", "b"]
    ]
    requests = [ScoringRequest(pack_episode(e), None, ["native", "unreliable"]) for e in episodes]

    native, unreliable = zip(*score_isolated(requests, timeout=4), strict=True)

    assert [verdict.outcome for verdict in native] == ["pass"] * 5
    assert [verdict.finding for verdict in unreliable] == ["", "crashed", "crashed", "stalled", ""]
