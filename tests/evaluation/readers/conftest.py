import json

import pytest

from evaluation.episode import Call
from evaluation.errors import InputError
from evaluation.readers import read


@pytest.fixture
def save_file(tmp_path):
    """Write bytes as they are, one value as JSON, or several as JSON Lines."""

    def save_file(*values, name="run.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_raw = isinstance(values[0], bytes)
        path.write_bytes(values[0] if is_raw else "\n".join(map(json.dumps, values)).encode())
        return path

    return save_file


@pytest.fixture
def load_episodes(save_file):
    return lambda *values: list(read(save_file(*values)))


@pytest.fixture
def get_read_error():
    def get_read_error(path):
        with pytest.raises(InputError) as raised:
            list(read(path))
        return str(raised.value)

    return get_read_error


@pytest.fixture
def outline_steps():
    def outline_steps(episode):
        return [
            (step.tool, step.arguments, step.result)
            if isinstance(step, Call)
            else f"{step.role}: {step.text}"
            for step in episode.steps
        ]

    return outline_steps
