import json

import pytest

from tests.builders import agent, episode, user


@pytest.fixture
def write_file(tmp_path):
    """write_file("text") returns the path of a file with that content."""

    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def three_episodes(seed_episodes):
    """The episodes e0, e1 and e2: trials of the task t in the run `run`."""
    fields = [
        {"id": f"e{n}", "task_id": "t", "trial": n, "metadata": {"ticketId": 100 + n}}
        for n in range(3)
    ]
    return seed_episodes(
        [episode(user(f"Ask {values['id']}"), agent("Done."), **values) for values in fields]
    )


@pytest.fixture
def read_export(project):
    """read_export("labels") returns rows; with a format, it returns the file's bytes."""
    from annotator.transfer.exporting import create_export

    def read_export(kind, file_format=None, of=project, **options):
        export_file = create_export(
            of, None, kind=kind, file_format=file_format or "jsonl", **options
        )
        content = b"".join(export_file.chunks)
        return content if file_format else [json.loads(line) for line in content.splitlines()]

    return read_export
